/*
 * Finds the file behind a mapping. Paths come from other users' processes and from traces, so only
 * regular files are opened, links cannot lead out of a process's root, and each file is checked.
 */
#pragma once

#include <sys/stat.h>

#include "sym/binary.h"

/* The binaries read so far. A zeroed one is empty. */
struct library {
	struct map by_file; /* what fstat says -> struct binary *, owned; NULL if not ELF */
	struct binary *vdso;
};

void library_free(struct library *library);

/* Whose view of the file system to try before our own. Both are 0 for a trace. */
struct viewpoint {
	u32 pid;
	u32 parent_pid;
};

/* NULL if the file is gone, replaced, unreadable or not ELF. */
struct binary *library_find(struct library *library, const struct mapping *mapping,
			    struct viewpoint viewpoint);

/* Opens a regular, non-empty file as `pid` sees it (0: as we do). Returns -1 if there is none. */
int locate_open(u32 pid, const char *path, bool follow_links, struct stat *status);
