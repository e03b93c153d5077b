/*
 * Who had the CPU while a thread waited for it, weighted by time. Ask the source for WANT_CAUSES.
 * The blame for a wait adds up to that wait exactly: what the source does not show is
 * OWNER_UNKNOWN. The cost of a wait does not depend on the length of the run queue, and memory does
 * not depend on the length of the trace. A thread is listed once for each priority that it had.
 */
#pragma once

#include "analysis/breakdown.h"

/*
 * Observes `model`, which must get no events after blame_free. With `totals`, it adds up all the
 * waits and interrupts of each thread.
 */
struct blame *blame_new(struct model *model, bool totals);
void blame_free(struct blame *blame);

/* Completes the totals, and every breakdown that was given to blame_wait_later. */
void blame_settle(struct blame *blame);
/* For the waits that had ended by blame_settle. Unsorted; valid until the next call. */
const struct breakdown *blame_waited_behind(struct blame *blame, const struct thread *thread);
/* The interrupt handlers that ran in the thread's own running time. Needs FEATURE_IRQS. */
const struct breakdown *blame_interrupted_by(const struct blame *blame,
					     const struct thread *thread);

/* The rest take a wait that the model is delivering, or an open one. This one reads every turn. */
void blame_wait(struct blame *blame, const struct thread *thread, const struct wait *wait,
		struct breakdown *into);
/*
 * The same at a fixed cost, but `into` may be complete only after blame_settle. It must not move or
 * be freed until then, or until the ticket that this returns is given to blame_cancel.
 */
u64 blame_wait_later(struct blame *blame, const struct thread *thread, const struct wait *wait,
		     struct breakdown *into);
void blame_cancel(struct blame *blame, u64 ticket);
/* How long the source shows `cpu` to have been idle during the wait: a lower bound. */
u64 blame_idle_during(const struct blame *blame, u16 cpu, const struct wait *wait);

/*
 * A wait that began at or after the horizon may also be blamed later, from a copy. `dropping` is
 * the last chance to give blame_wait_later those that began before `until_ns`, and they are then
 * settled.
 */
struct blame_keeper {
	void (*dropping)(struct blame_keeper *self, u64 until_ns);
};

void blame_set_keeper(struct blame *blame, struct blame_keeper *keeper);
u64 blame_horizon_ns(const struct blame *blame);
