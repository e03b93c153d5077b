#!/bin/sh
# Prints timeline.html with the style sheets and the modules in it. The modules become one, so their
# imports go, and their top-level names must all differ.
# usage: join.sh HTML THEME STYLE MODULE...
set -eu
html=$1 theme=$2 style=$3
shift 3
sed '/^<style>$/q' "$html"
cat "$theme" "$style"
sed -n '/^<\/style>$/,/^<script/p' "$html"
sed '/^import .*;$/d; /^import /,/;$/d' "$@"
sed -n '/^<\/script>$/,$p' "$html"
