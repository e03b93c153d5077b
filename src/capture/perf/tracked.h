/* For the tracker: keeps one thread's state and counters, and sends its events. */
#pragma once

#include "capture/perf/tracker.h"

static inline bool tracked_is_dead(const struct tracked *thread)
{
	return thread->state == STATE_DEAD;
}

void tracked_set_state(const struct tracker *tracker, struct tracked *thread, u8 state, u16 cpu);
void tracked_take_reading(struct tracked *thread, u64 cpu_ns, u64 run_delay_ns);
/* The CPU time is only sent if it was just read: an old figure would pass for the whole. */
MUST_USE struct error *tracked_send_counters(struct tracker *tracker, struct tracked *thread,
					     bool fresh);
MUST_USE struct error *tracked_send_state(struct tracker *tracker, const struct tracked *thread,
					  u32 parent_tid);
MUST_USE struct error *tracked_send_switch(struct tracker *tracker, const struct tracked *thread,
					   u8 state);
/* `parent_tid` is TID_NONE unless this is the moment of its birth. */
MUST_USE struct error *tracked_begin(struct tracker *tracker, struct tracked *thread,
				     u32 parent_tid);
/* Ends the thread's events without a final switch. */
MUST_USE struct error *tracked_release(struct tracker *tracker, struct tracked *thread, bool fresh);
