/* When to read /proc next: often in a short run, and never so often that it costs much. */
#pragma once

#include "capture/backend.h"

struct pace {
	int fd;	      /* readable when a poll is due */
	u64 fixed_ns; /* --poll, or 0 */
	u64 snapshot_ns;
	const struct pace_rule *rule;
	u64 start_ns;
	u64 last_ns;
	u64 due_ns;
	u64 cpu_ns;  /* our own CPU time when the present poll began */
	u64 cost_ns; /* of the last one */
	u64 polls;
};

MUST_USE struct error *pace_init(struct pace *pace, const struct capture_request *request);
void pace_deinit(struct pace *pace);

void pace_start(struct pace *pace, u64 start_ns);
/* Returns the time since the last poll. */
u64 pace_begin_poll(struct pace *pace, u64 now_ns);
void pace_end_poll(struct pace *pace);
/* No more polls: the descriptor stays quiet. */
void pace_stop(struct pace *pace);
u64 pace_mean_ns(const struct pace *pace);
