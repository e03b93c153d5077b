/* Reads perf.data, from a file or from perf's pipe mode. */
#pragma once

#include "import/import.h"
#include "import/input.h"
#include "import/trace.h"

/* Takes over `input`, which starts with perf's magic in either byte order. */
struct trace_reader *perf_reader_new(struct input *input, struct import_stacks stacks);
