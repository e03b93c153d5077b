/* Opens a recording, or another tool's trace, as a source. */
#pragma once

#include "stream/source.h"

/* What to make of the stacks in a perf.data, whose frames are still to be named. */
struct import_stacks {
	u32 symbol_options;
	bool samples; /* EV_PROFILE */
	bool wakers;
};

/*
 * `path` is a file, the folder of a CTF trace, or "-" for standard input. The format is recognised
 * by content, through any gzip, zstd or xz around it. Enough is read ahead to fill in `info`.
 */
MUST_USE struct error *import_open(const char *path, struct import_stacks stacks,
				   struct source **out);

/* Whether a file that starts with these bytes is a recording, a perf.data or a trace.dat. */
bool import_has_magic(const char *start, size_t size);

/* For --version: the converters that are installed, as in "+tracedat -ctf". */
const char *import_features(void);
