/*
 * Turns successive readings of a thread's counters into totals that add up. The counters lag: CPU
 * time by up to a tick, and a wait for a CPU until it ends. So the ledger books what the thread's
 * state proves ahead of them, and settles when they catch up.
 */
#pragma once

#include "capture/proc/task.h"

struct reading {
	struct task_times times;
	struct task_switches switches;
	bool active; /* running or waiting for a CPU */
};

struct ledger {
	struct reading last;
	struct totals totals;
	u64 kernel_cpu_ns;
	u64 arrivals;
	s64 cpu_owed_ns; /* counted by the kernel but not booked; negative if booked ahead */
	s64 wait_owed_ns;
	bool on_cpu;	     /* throughout the last interval */
	bool waited_before;  /* the next wait to end may have begun before the window */
	bool blind_to_waits; /* the kernel does not count them */
};

/* `first` is all zeroes for a thread that is followed from its birth. */
void ledger_open(struct ledger *ledger, const struct reading *first, bool blind_to_waits);
/* Books the `length_ns` since the last reading. */
void ledger_book(struct ledger *ledger, const struct reading *now, u64 length_ns);
/* The same for an interval about which the counters say nothing. */
void ledger_skip(struct ledger *ledger, const struct reading *now, u64 length_ns);
/* How much time the counters show since the last reading, beyond what is booked. */
u64 ledger_unbooked_ns(const struct ledger *ledger, const struct reading *now);
