/* Compiles globs for core/glob.h. */
#pragma once

#include "base/error.h"
#include "core/glob.h"

/*
 * Accepts *, ?, [a-z], [!a-z] and backslash escapes, on bytes. The kernel cuts names to 15 bytes,
 * so a pattern that starts with more than that matches by its first 15.
 */
MUST_USE struct error *pattern_compile(const char *pattern, struct glob *glob);
