/*
 * Turns successive readings of a thread's counters into totals that add up. The counters lag: CPU
 * time by up to a tick, and a wait for a CPU until it ends. Time that the thread's state proves is
 * counted early, and corrected when the counters catch up.
 */
#pragma once

#include "capture/procfs/task.h"

struct task_counters {
	struct task_times times;
	struct task_switches switches;
	bool active; /* running or waiting for a CPU */
};

struct thread_account {
	struct task_counters last;
	struct totals totals;
	u64 kernel_cpu_ns;
	u64 arrivals;
	s64 cpu_owed_ns; /* in the counters but not in `totals`; negative for the reverse */
	s64 wait_owed_ns;
	bool on_cpu;	     /* throughout the last interval */
	bool waited_before;  /* the next wait to end may have begun before the window */
	bool blind_to_waits; /* the kernel does not count them */
};

/* `first` is all zeroes for a thread that is followed from its birth. */
void account_open(struct thread_account *account, const struct task_counters *first,
		  bool blind_to_waits);
/* Adds the `length_ns` since the last reading. */
void account_add(struct thread_account *account, const struct task_counters *now, u64 length_ns);
/* The same for an interval about which the counters say nothing. */
void account_skip(struct thread_account *account, const struct task_counters *now, u64 length_ns);
/* How much time the counters show since the last reading, beyond the totals. */
u64 account_pending_ns(const struct thread_account *account, const struct task_counters *now);
