/* Reads from /proc what the records leave out: counters, attributes, and why a thread is blocked.
 */
#pragma once

#include "capture/perf/threads.h"

struct proc_sampler {
	struct perf_threads *table;
	struct sorter *sorter; /* readings take their place among the records, in queue 0 */
	struct procfs procfs;
	struct cgroups *cgroups;
	bool estimates;
	u64 end_ns;
	u64 rounds;
};

/*
 * Looks at the threads that have run since the last round, or whose state is unknown, and returns
 * how many of those there were in `*unsettled`. The round stands for `length_ns` of time.
 */
MUST_USE struct error *sampler_round(struct proc_sampler *sampler, u64 length_ns,
				     size_t *unsettled);
