/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The one state machine. Each input closes the thread's open interval and returns how that time
 * divides; step_book adds it to totals. Nothing here allocates, looks up or reads a clock, so the
 * kernel and the host reach the same totals from the same events.
 */
#pragma once

#include "core/event.h"

struct window {
	u64 from_ns;
	u64 to_ns;
};

struct thread_clock {
	u64 since_ns; /* the start of the open interval */
	/*
	 * The last wakeup. A wakeup races with the switch-out on another CPU, so it only notes its
	 * time here, and the switch-in divides the gap.
	 */
	u64 woken_ns;
	u8 state;
};

/*
 * A closed interval, in the only order that states can follow each other between two inputs:
 *
 *   start_ns   `first`   ready_ns   throttled   queued_ns   `wait`   ran_ns   running   end_ns
 *
 * Any part may be empty. The throttled part is exact in length, not in position.
 */
struct interval {
	u64 start_ns;
	u64 ready_ns;
	u64 queued_ns;
	u64 ran_ns;
	u64 end_ns;
	u8 first; /* a blocked state, or STATE_UNKNOWN */
	u8 wait;  /* a runnable state */
};

/* How long before a blocking switch-out its own wakeup can start. The race is a few µs wide. */
#define EARLY_WAKEUP_NS (10 * NS_PER_MS)

/* Starts an interval that is all `first`, and moves the clock on. Time never runs backwards. */
CORE_INLINE struct interval step_open_(struct thread_clock *clock, u64 now_ns, u8 first, u8 next)
{
	u64 end_ns = max_u64(now_ns, clock->since_ns);
	struct interval interval = { clock->since_ns, end_ns, end_ns,	   end_ns,
				     end_ns,	      first,  STATE_WAKEUP };

	clock->since_ns = end_ns;
	clock->state = next;
	return interval;
}

CORE_INLINE void step_wait_from_(struct interval *interval, u64 ready_ns, u64 throttled_ns)
{
	interval->ready_ns = min_u64(max_u64(ready_ns, interval->start_ns), interval->ran_ns);
	interval->queued_ns =
		interval->ready_ns + min_u64(throttled_ns, interval->ran_ns - interval->ready_ns);
}

CORE_INLINE void step_begin(struct thread_clock *clock, u64 now_ns, u8 state)
{
	clock->since_ns = now_ns;
	clock->woken_ns = 0;
	clock->state = state;
}

CORE_INLINE void step_wakeup(struct thread_clock *clock, u64 now_ns)
{
	clock->woken_ns = now_ns;
}

/* Whether a thread that is off the CPU has been woken since it left. */
CORE_INLINE bool step_is_woken(const struct thread_clock *clock)
{
	return clock->woken_ns && clock->woken_ns >= clock->since_ns;
}

/* The same for a thread known to have been woken, whose wakeup may have overtaken its leaving. */
CORE_INLINE bool step_has_wakeup(const struct thread_clock *clock)
{
	return clock->woken_ns > clock->since_ns ||
	       (clock->woken_ns && clock->since_ns - clock->woken_ns <= EARLY_WAKEUP_NS);
}

/* The thread leaves a CPU in `state`. If it was not seen to arrive, the interval is unknown. */
CORE_INLINE struct interval step_switch_out(struct thread_clock *clock, u64 now_ns, u8 state)
{
	bool ran = clock->state == STATE_RUNNING;
	struct interval interval = step_open_(clock, now_ns, STATE_UNKNOWN, state);

	if (ran)
		interval.ready_ns = interval.queued_ns = interval.ran_ns = interval.start_ns;
	return interval;
}

/*
 * The thread gets a CPU. A block that no wakeup ends is all blocked time if the source has no
 * wakeups, and otherwise unknown: it may have been a cancelled sleep or a lost event.
 */
CORE_INLINE struct interval step_switch_in(struct thread_clock *clock, u64 now_ns, u64 throttled_ns,
					   bool has_wakeups)
{
	u8 was = clock->state;
	u64 woken_ns = clock->woken_ns;
	bool woken = state_is_blocked(was) ? step_has_wakeup(clock) : step_is_woken(clock);
	struct interval interval = step_open_(clock, now_ns, STATE_UNKNOWN, STATE_RUNNING);

	clock->woken_ns = 0;
	if (state_is_runnable(was)) {
		interval.wait = was;
		step_wait_from_(&interval, interval.start_ns, throttled_ns);
		return interval;
	}
	if (state_is_blocked(was) && (woken || !has_wakeups))
		interval.first = was;
	if (woken)
		step_wait_from_(&interval, woken_ns, throttled_ns);
	return interval;
}

/* Closes the open interval as it stands, at the end of a window, and goes on in `state`. */
CORE_INLINE struct interval step_close(struct thread_clock *clock, u64 now_ns, u64 throttled_ns,
				       u8 state)
{
	if (clock->state == STATE_RUNNING)
		return step_switch_out(clock, now_ns, state);
	if (!step_is_woken(clock))
		clock->woken_ns = 0;

	struct interval interval = step_switch_in(clock, now_ns, throttled_ns, false);

	clock->state = state;
	return interval;
}

/* Gives up on the open interval: all of it is unknown. */
CORE_INLINE struct interval step_forget(struct thread_clock *clock, u64 now_ns, u8 state)
{
	clock->woken_ns = 0;
	return step_open_(clock, now_ns, STATE_UNKNOWN, state);
}

/*
 * Divides the open interval by the thread's own counters. What they leave over was blocked: in the
 * state it was last seen in if it blocked only once, and otherwise in a way that nobody saw.
 */
CORE_INLINE struct interval step_repair(struct thread_clock *clock, u64 now_ns,
					const struct repair *repair)
{
	u8 was = clock->state;
	bool blocked = state_is_blocked(was);
	struct interval interval = step_forget(clock, now_ns, repair->state);
	u64 length_ns = interval.end_ns - interval.start_ns;

	interval.ran_ns = interval.end_ns - min_u64(repair->running_ns, length_ns);
	if (repair->runnable_ns != UNKNOWN_NS) {
		step_wait_from_(&interval, sub_or_zero(interval.ran_ns, repair->runnable_ns), 0);
		if (blocked && !repair->voluntary)
			interval.first = was;
		else if (!blocked && repair->voluntary == 1 && state_is_blocked(repair->state))
			interval.first = repair->state;
		if (!blocked && was != STATE_WAKEUP && !repair->voluntary)
			interval.wait = STATE_PREEMPTED;
	} else {
		interval.ready_ns = interval.queued_ns = interval.ran_ns;
	}
	/* A slice that is under way stays open, for its switch-out to close. */
	if (repair->state == STATE_RUNNING)
		clock->since_ns = interval.end_ns = interval.ran_ns;
	return interval;
}

CORE_INLINE bool window_holds(const struct window *window, u64 time_ns)
{
	return time_ns >= window->from_ns && time_ns <= window->to_ns;
}

CORE_INLINE u64 window_clamp(const struct window *window, u64 time_ns)
{
	return min_u64(max_u64(time_ns, window->from_ns), window->to_ns);
}

CORE_INLINE void step_add_state_(struct totals *totals, u64 state, u64 ns)
{
	if (!ns)
		return;
	if (!__builtin_constant_p(state)) /* keeps the bound in the register that is indexed */
		__asm__ volatile("" : "+r"(state));
	if (state < STATE_COUNT)
		totals->state_ns[state] += ns;
}

CORE_INLINE u64 step_add_(struct totals *totals, const struct interval *interval)
{
	u64 delay_ns = interval->ran_ns - interval->ready_ns;

	step_add_state_(totals, interval->first, interval->ready_ns - interval->start_ns);
	step_add_state_(totals, interval->wait, interval->ran_ns - interval->queued_ns);
	if (interval->queued_ns != interval->ready_ns)
		totals->state_ns[STATE_THROTTLED] += interval->queued_ns - interval->ready_ns;
	if (interval->end_ns != interval->ran_ns)
		totals->state_ns[STATE_RUNNING] += interval->end_ns - interval->ran_ns;
	if (delay_ns > totals->max_delay_ns)
		totals->max_delay_ns = delay_ns;
	return delay_ns;
}

/* Clips `interval` to the window and adds it to `totals`. Returns its wait for a CPU. */
CORE_INLINE u64 step_book(struct totals *totals, struct interval *interval,
			  const struct window *window)
{
	/* On its own, so that the compiler drops the parts that it knows to be empty. */
	if (__builtin_expect(
		    interval->start_ns >= window->from_ns && interval->end_ns <= window->to_ns, 1))
		return step_add_(totals, interval);
	interval->start_ns = window_clamp(window, interval->start_ns);
	interval->ready_ns = window_clamp(window, interval->ready_ns);
	interval->queued_ns = window_clamp(window, interval->queued_ns);
	interval->ran_ns = window_clamp(window, interval->ran_ns);
	interval->end_ns = window_clamp(window, interval->end_ns);
	return step_add_(totals, interval);
}

/*
 * Counts the slice of a booked switch-out at `now_ns` if any of it is in the window, and the switch
 * if that is. A thread's final switch is neither voluntary nor involuntary.
 */
CORE_INLINE void step_count_switch(struct totals *totals, const struct interval *interval, u8 state,
				   u64 now_ns, const struct window *window)
{
	bool inside = window_holds(window, now_ns);

	if (inside || interval->end_ns > interval->ran_ns)
		totals->slices++;
	if (inside && state_is_runnable(state))
		totals->involuntary++;
	else if (inside && state_is_blocked(state))
		totals->voluntary++;
}

/* Counts the switches that a repair stands for. */
CORE_INLINE void step_count_repair(struct totals *totals, const struct repair *repair)
{
	totals->voluntary += repair->voluntary;
	totals->involuntary += repair->involuntary;
	totals->slices += (u64)repair->voluntary + repair->involuntary;
}

/* Books the open interval up to `now_ns`, counting a slice that is under way. */
CORE_INLINE struct interval step_book_open(struct totals *totals, struct thread_clock *clock,
					   u64 now_ns, u64 throttled_ns,
					   const struct window *window)
{
	struct interval interval = step_close(clock, now_ns, throttled_ns, STATE_UNKNOWN);

	step_book(totals, &interval, window);
	if (interval.end_ns > interval.ran_ns)
		totals->slices++;
	return interval;
}
