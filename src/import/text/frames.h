/* The lines of a stack that follow an event in text. */
#pragma once

#include "base/text.h"

/*
 * If `text` is a frame of perf script or of ftrace's stacktrace option, returns true and, unless
 * `frames` is NULL, appends it in the form of TEXT_STACK.
 */
bool frames_read(const char *text, const char *end, strbuf *frames);
