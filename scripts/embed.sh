#!/bin/sh
# Writes FILE as a C header that defines it as a string: page.js becomes embedded_page_js.
# usage: embed.sh FILE HEADER
set -eu
name=$(basename "$1" | tr -c 'A-Za-z0-9\n' _)
{
	echo "static const char embedded_${name}[] = {"
	od -An -v -tx1 "$1" | sed "s/ \(..\)/'\\\\x\1',/g"
	echo "0 };"
} >"$2"
