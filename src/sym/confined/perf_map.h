/* The lines of a /tmp/perf-PID.map. */
#pragma once

#include "sym/symtab.h"

/* A zeroed one has read nothing yet. */
struct perf_map {
	struct symtab symtab;
	u64 bytes_read;
	u32 lines;
};

/* Reads the lines that the file has gained. */
void perf_map_read(struct perf_map *map, int fd);
