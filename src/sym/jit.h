/* Follows /tmp/perf-PID.map, in which a JIT compiler names its code. */
#pragma once

#include "sym/parser.h"

/* A zeroed one has read nothing yet. */
struct jit_map {
	u32 number; /* in the parser, or 0 */
	bool unusable;
	u64 inode;
	u64 size;
	u32 owner; /* the process's user, when it was last seen */
	u64 next_look_ns;
};

/* Has the parser read what is new, if it is time to look. False if the parser holds no map. */
bool jit_follow(struct jit_map *map, struct parser *parser, u32 pid, bool live);
/* The same for a live process, with one last look at the file. */
bool jit_follow_last(struct jit_map *map, struct parser *parser, u32 pid);
