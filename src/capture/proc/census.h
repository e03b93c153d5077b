/* Finds the threads that a selection means, by walking /proc and the cgroup file system. */
#pragma once

#include "base/map.h"
#include "capture/backend.h"
#include "capture/proc/task.h"

/* Why a thread is selected. */
enum claim {
	CLAIM_THREAD = BIT(0),	/* by its id */
	CLAIM_PROCESS = BIT(1), /* as one of a process's threads */
	CLAIM_TREE = BIT(2),	/* the same, and so are the processes that it starts */
	CLAIM_CGROUP = BIT(3),
	CLAIM_NAME = BIT(4), /* by its own name, until it runs another program */
	CLAIM_PROCESS_NAME = BIT(5),
	/* Not a selection in itself: the names apply to this thread and its descendants. */
	CLAIM_NAMEABLE = BIT(6),
	CLAIMS_BY_NAME = CLAIM_NAME | CLAIM_PROCESS_NAME,
};

static inline bool claims_select(u32 claims)
{
	return claims & ~CLAIM_NAMEABLE;
}

/* What a new thread, or the first thread of a new process, has from its creator. */
u32 claims_inherited(u32 claims, bool new_process);
/* What a process has by its id alone; for TID_NONE, what every process has. */
u32 claims_of_process(const struct selection *selection, u32 pid);
bool selection_matches_name(const struct selection *selection, const char *comm);

struct census_process {
	u32 pid;
	u32 ppid;   /* when it was found; 0 for those that were there from the start */
	u32 claims; /* of all its threads */
	u64 inode;
	u64 found_ns;
	u64 scan;
};

/* Embed it, and set the first three. */
struct census {
	const struct selection *selection;
	/*
	 * Called for each selected thread, again at every scan, and perhaps twice in one. The pid
	 * is 0 where it would cost a read to tell.
	 */
	struct error *(*offer)(struct census *census, struct task_id id, u32 claims);
	bool adopts_orphans; /* new children of our own process are the command's descendants */

	struct map processes; /* of struct census_process, by pid */
	u64 scans;
	u64 walked_ns;
	u32 newest_pids[2];
	u32_vec ids;
};

/* Named tids are offered by the first scan only: later they may be another thread's. */
MUST_USE struct error *census_scan(struct census *census);
void census_deinit(struct census *census);
/* The error for a selection whose named processes and threads have all ended. */
MUST_USE struct error *census_check_found(const struct census *census, size_t threads);
