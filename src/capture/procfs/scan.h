/* Finds the threads that a selection means, by walking /proc and the cgroup file system. */
#pragma once

#include "base/map.h"
#include "capture/procfs/task.h"
#include "core/selection.h"

struct scanned_process {
	u32 pid;
	u32 ppid;   /* when it was found; 0 for those that were there from the start */
	u8 matches; /* those that all its threads have, names apart */
	u64 inode;
	u64 found_ns;
	u64 scan;
};

/* Embed it, and set the first three. */
struct scanner {
	const struct selection *selection;
	/*
	 * Called for each thread that is selected, or that matches by more than its name. It is
	 * called again at every scan, and perhaps twice in one. The pid is 0 if it is not yet
	 * known.
	 */
	struct error *(*found)(struct scanner *scanner, struct task_id id, u8 matches);
	bool adopts_orphans; /* new children of our own process are the command's descendants */

	struct map processes; /* of struct scanned_process, by pid */
	u64 scans;
	u64 walked_ns;
	u32 newest_pids[2];
	u32_vec ids;
};

/* Only the first scan finds the named tids, since they can be reused, except with --only. */
MUST_USE struct error *scanner_run(struct scanner *scanner);
void scanner_deinit(struct scanner *scanner);
/* The error for a selection whose named processes and threads have all ended. */
MUST_USE struct error *scanner_check_found(const struct scanner *scanner, size_t threads);
