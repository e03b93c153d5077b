/* /tmp/perf-PID.map, in which a JIT compiler names its code. */
#pragma once

#include "sym/symtab.h"

/* A zeroed one has read nothing yet. */
struct jit_map {
	struct symtab symtab;
	u64 inode;
	u64 bytes_read;
	u32 lines;
	u32 owner; /* the process's user, when it was last seen */
	u64 next_look_ns;
};

/* The name of the code at `address`, or NULL. Follows the file as it grows. */
const char *jit_find(struct jit_map *map, u32 pid, bool live, u64 address);
/* The same for a live process, after one last look at the file. */
const char *jit_find_last(struct jit_map *map, u32 pid, u64 address);
