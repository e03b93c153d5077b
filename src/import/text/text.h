/* Reads the text of ftrace, trace-cmd report, perf script, atrace and systrace. */
#pragma once

#include "import/input.h"
#include "import/trace.h"

/* Takes over `input`. */
struct trace_reader *text_reader_new(struct input *input);
