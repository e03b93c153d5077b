/*
 * The CPU time of the selected processes as a whole, which includes the threads and children that
 * no poll saw. It is known for a command's tree, and for the threads of processes named by pid.
 */
#pragma once

#include "capture/proc/census.h"

struct family {
	const struct selection *selection;
	bool is_tree;	  /* a command, and nothing else */
	u64 before_ns;	  /* used before the window */
	u64 orphans_ns;	  /* used by the orphans that we reaped */
	u64_vec named_ns; /* the last reading for each named process */
};

/* For a command, makes us the parent of its orphans, so that none slips away. */
void family_start(struct family *family, struct census *census);
void family_deinit(struct family *family);
/* Whether the threads of this process are part of the figure. */
bool family_covers(const struct family *family, u32 pid);
/* Call it after each poll, once zombies have been read. */
void family_poll(struct family *family, const struct census *census);
/* Since the start, or UNKNOWN_NS. */
u64 family_cpu_ns(const struct family *family, const struct census *census);
