/*
 * A converter reads the trace on its standard input, which is a file or a folder, and writes a
 * recording to its standard output. It fails with one line on standard error.
 */
#pragma once

#include "base/confine.h"
#include "import/trace.h"

/* Each converter defines this. Use confine before reading anything of the trace. */
MUST_USE struct error *convert_open(struct source **out);
