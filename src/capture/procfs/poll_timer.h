/* When to read /proc next: often in a short run, and never so often that it costs much. */
#pragma once

#include "capture/backend.h"

struct poll_timer {
	int fd;	      /* readable when a poll is due */
	u64 fixed_ns; /* --poll, or 0 */
	u64 snapshot_ns;
	const struct poll_rate *rule;
	u64 start_ns;
	u64 last_ns;
	u64 due_ns;
	u64 cpu_ns;  /* our own CPU time when the present poll began */
	u64 cost_ns; /* of the last one */
	u64 polls;
};

MUST_USE struct error *poll_timer_init(struct poll_timer *timer,
				       const struct capture_request *request);
void poll_timer_deinit(struct poll_timer *timer);

void poll_timer_start(struct poll_timer *timer, u64 start_ns);
/* Returns the time since the last poll. */
u64 poll_timer_begin_poll(struct poll_timer *timer, u64 now_ns);
void poll_timer_end_poll(struct poll_timer *timer);
/* No more polls: the descriptor stays quiet. */
void poll_timer_stop(struct poll_timer *timer);
u64 poll_timer_mean_ns(const struct poll_timer *timer);
