/* What libtracecmd does not check for itself in a trace.dat. */
#pragma once

#include "core/types.h"

/*
 * A descriptor for the library to read: `fd` itself, or a copy in memory without the options that
 * a fork of trace-cmd numbered in its own way. `*next_offset` is where a second file has been
 * appended, or 0.
 */
int dat_file_prepare(int fd, u64 size, u64 *next_offset);
