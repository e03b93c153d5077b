/*
 * Who had the CPU while a thread waited for it, weighted by time. Ask the source for WANT_CAUSES.
 * The blame for a wait adds up to that wait exactly: what the source does not show is
 * OWNER_UNKNOWN. Memory depends on the number of CPUs and threads, not on the length of the trace.
 */
#pragma once

#include "analysis/breakdown.h"

/* One unbroken wait for a CPU, clipped to the window. */
struct wait {
	u64 start_ns;
	u64 end_ns;
	u64 throttled_ns;
	struct waker waker; /* who began it; WAKER_UNKNOWN if it was preempted */
	u16 cpu;	    /* where it ended */
	u8 state;	    /* the runnable state of the part that was not throttled */
	bool moved;	    /* it waited on other run queues first */
	bool open;	    /* it has not ended, or had not when tracing did */
};

/* Observes `model`, which must get no events after blame_free. */
struct blame *blame_new(struct model *model);
void blame_free(struct blame *blame);

/* For the waits that have ended so far. Unsorted; valid until the next event. */
const struct breakdown *blame_waited_behind(const struct blame *blame, const struct thread *thread);
/* The interrupt handlers that ran in the thread's own running time. Needs FEATURE_IRQS. */
const struct breakdown *blame_interrupted_by(const struct blame *blame,
					     const struct thread *thread);

typedef void wait_callback(void *context, struct thread *thread, const struct wait *wait);
/* Calls `waited` as each wait ends. */
void blame_on_wait(struct blame *blame, wait_callback *waited, void *context);
/* Whether the thread is waiting for a CPU now. How much of that is throttled is not yet known. */
bool blame_open_wait(const struct blame *blame, const struct thread *thread, struct wait *wait);

/* These two take the wait that is being passed to the callback, or an open one. */
void blame_wait(const struct blame *blame, const struct thread *thread, const struct wait *wait,
		struct breakdown *into);
/* How long the source shows `cpu` to have been idle during the wait: a lower bound. */
u64 blame_idle_during(const struct blame *blame, u16 cpu, const struct wait *wait);
