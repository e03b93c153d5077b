/* One thread at close range while it is being traced: where it ran and why it waited so far. */
#pragma once

#include "analysis/blocks.h"

/* Everything is largest first, and includes the wait, block or slice that is still open. */
struct thread_detail {
	const struct model *model; /* NULL in an empty one */
	u64 window_ns;
	u64 lost_events;
	u32 features;
	VEC(struct cpu_use {
		u16 cpu;
		u64 time_ns;
	})
	cpus;
	struct breakdown waited_behind;
	waited_for_vec waited_for;
	bool blocked_is_estimate;
	struct breakdown woken_by;
};

/* Observes `model`, which must get no events after thread_monitor_free. */
struct thread_monitor *thread_monitor_new(struct model *model, u32 tid);
void thread_monitor_free(struct thread_monitor *monitor);
struct thread_detail thread_monitor_read(const struct thread_monitor *monitor);
void thread_detail_free(struct thread_detail *thread_detail);
