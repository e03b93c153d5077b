/* The slices, wakeups and moves of the selected threads, one by one as they happen. */
#pragma once

#include "model/model.h"

enum entry_kind { ENTRY_SLICE, ENTRY_WAKEUP, ENTRY_MOVE };

/* What two CPUs share, from near to far. */
enum distance {
	DISTANCE_UNKNOWN,
	DISTANCE_SIBLING,
	DISTANCE_SHARED_CACHE,
	DISTANCE_OTHER_CACHE,
	DISTANCE_OTHER_NODE,
	DISTANCE_COUNT
};

/* A finished slice and the time off the CPU before it. Any of the times may be UNKNOWN_NS. */
struct slice_entry {
	u64 wait_ns;
	u64 delay_ns; /* the runnable part of the wait */
	u64 run_ns;
	const u64 *gap_ns; /* the wait by state; NULL if none of it was seen */
	u32 next_tid;
};

struct move_entry {
	u32 by_tid;
	u16 from_cpu;
	u16 to_cpu;
	enum migration_cause cause;
	enum distance distance;
};

struct entry {
	enum entry_kind kind;
	u64 time_ns;
	u16 cpu; /* where it happened, or CPU_NONE */
	const struct thread *thread;
	enum state state; /* that a slice ends in, or that the thread is moved in */
	u8 reason;
	u32 stack;
	u64 object; /* that a slice ends by blocking on */
	union {
		struct slice_entry slice;
		struct {
			struct waker waker;
			u16 target_cpu;
		} wakeup;
		struct move_entry move;
	};
};

struct history_request {
	u32 kinds;	  /* BIT(kind) for each to deliver */
	bool resumed;	  /* a move is a start on another CPU, not a change of run queue */
	u32_vec cpus;	  /* only what happens on these, or is sent to or from them; empty: all */
	u64 min_delay_ns; /* only slices with this much delay, and what led up to them */
	void (*deliver)(void *context, const struct entry *entry);
	void *context;
};

/* Watches `model`. The request is copied, but its CPUs are borrowed. */
struct history *history_new(struct model *model, const struct history_request *request);
void history_free(struct history *history);
