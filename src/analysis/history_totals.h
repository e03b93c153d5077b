/* What the entries of a history come to, per thread and per pair of CPUs. */
#pragma once

#include "analysis/history.h"

enum { CAUSE_COUNT = CAUSE_NUMA + 1 };

struct thread_counts {
	const struct thread *thread;
	struct thread *copy; /* what `thread` points at, once the model has forgotten it */
	u64 slices;
	u64 timed_slices; /* those whose run time is known, which the next five describe */
	u64 run_ns;
	u64 min_run_ns;
	u64 max_run_ns;
	double mean_run_ns;
	double squares; /* of the differences from the mean */
	u64 moves;
	u64 moves_by_cause[CAUSE_COUNT];
};

struct route {
	u16 from_cpu;
	u16 to_cpu;
	u64 moves;
};

/* Set the first two fields, and zero the rest. */
struct history_totals {
	enum entry_kind kind; /* threads with no such entry are left out */
	size_t top;	      /* how many threads will be shown; 0 for all */
	u64 dropped;	      /* threads that ended, and cannot be among those */
	VEC(struct thread_counts) retired;
	VEC(struct thread_counts) threads; /* by thread index, until history_totals_finish */
	struct map routes;		   /* struct route */
	u64 moves_by_distance[DISTANCE_COUNT];
};

void history_totals_add(struct history_totals *totals, const struct entry *entry);
/* Call it before the model forgets a thread. */
void history_totals_retire(struct history_totals *totals, const struct thread *thread);
/* Puts the threads with most run time, or most moves, first. */
void history_totals_finish(struct history_totals *totals);
void history_totals_free(struct history_totals *totals);

/* The standard deviation of a thread's run times; UNKNOWN_NS for fewer than two. */
u64 thread_counts_deviation_ns(const struct thread_counts *counts);
