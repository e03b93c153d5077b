/*
 * A converter reads the trace on its standard input, which is a file or a folder, and writes a
 * recording to its standard output. It fails with one line on standard error.
 */
#pragma once

#include "import/trace.h"

/* Each converter defines this. Use convert_confine before reading anything of the trace. */
MUST_USE struct error *convert_open(struct source **out);

/*
 * Gives up root, and limits memory. `paths` must stay readable. A decoder that then takes seconds
 * (and more for a trace of many `bytes`) without calling convert_progress is ended by SIGPROF.
 */
MUST_USE struct error *convert_confine(const string_vec *paths, u64 bytes);
void convert_progress(void);
