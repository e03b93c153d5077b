/* One thread at close range while it is being traced: where it ran and why it waited so far. */
#pragma once

#include "analysis/causes.h"

/* Everything is largest first, and includes the wait, block or slice that is still open. */
struct closeup {
	const struct model *model; /* NULL in an empty one */
	u64 window_ns;
	u64 lost_events;
	u32 sees;
	VEC(struct cpu_use {
		u16 cpu;
		u64 time_ns;
	})
	cpus;
	struct tally waited_behind;
	blocked_on_vec blocked_on;
	bool blocked_is_estimate;
	struct tally woken_by;
};

/* Observes `model`, which must get no events after lens_free. */
struct lens *lens_new(struct model *model, u32 tid);
void lens_free(struct lens *lens);
struct closeup lens_closeup(const struct lens *lens);
void closeup_free(struct closeup *closeup);
