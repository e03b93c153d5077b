/* Reads a Perfetto trace: its ftrace events, process trees and description of the machine. */
#pragma once

#include "import/input.h"
#include "import/trace.h"

/* Whether the input starts as one. The format has no magic number. */
bool perfetto_recognise(struct input *input);
/* Takes over `input`. */
struct trace_reader *perfetto_reader_new(struct input *input);
