/*
 * Tells a thread that waits for work from one that has work and is held up. Where the source does
 * not show enough to tell, the answer is neither.
 */
#pragma once

#include "model/model.h"

enum block_kind {
	BLOCK_UNSURE, /* also a wait for a child or a join, which says nothing by itself */
	BLOCK_IDLE,
	/* Held up: */
	BLOCK_LOCK,
	BLOCK_LATCH, /* in the middle of a request, for another process to signal it */
	BLOCK_GIL,
	BLOCK_SAFEPOINT,
	BLOCK_PEER, /* for an answer, or for room to write */
	BLOCK_DISK,
	BLOCK_MEMORY,
	BLOCK_STOPPED,
	BLOCK_KERNEL, /* any other uninterruptible sleep */
};

static inline bool block_holds_up(enum block_kind kind)
{
	return kind > BLOCK_IDLE;
}

enum block_end {
	END_UNSEEN,
	END_TIMER,
	END_ALARM, /* in poll, a timer's signal or descriptor, as opposed to the timeout */
	END_INTERRUPT,
	END_SAME_PROCESS,
	END_NAMESAKE, /* on a futex, a thread of the same process with a like name */
	END_OTHER_PROCESS,
	END_SIGNAL,    /* from another process */
	END_VM_THREAD, /* the thread that runs a JVM's safepoints */
	END_COLLECTOR, /* that thread was woken by a collector, which it had put to work */
};

/*
 * All that decides a block's kind. Blocks can be added up by shape and judged at the end, when the
 * names of objects have come and more is known of the thread.
 */
struct block_shape {
	u64 object; /* in poll or epoll, the socket or pipe that became ready, if one did */
	u8 reason;
	u8 state;
	u8 end; /* enum block_end */
	bool timed_futex;
};

/* What a thread's blocks so far have shown of it. A zeroed one has shown nothing. */
struct habits {
	u64 request_object; /* where it last waited until a client sent a request */
	u64 retried_futex;  /* which it tries again after each timeout */
};

/* Call it for each block of a thread, in order. */
void habits_learn(struct habits *habits, const struct block *block);
struct block_shape block_shape_of(const struct model *model, const struct thread *thread,
				  const struct block *block);
enum block_kind block_kind_of(const struct model *model, const struct thread *thread,
			      const struct habits *habits, const struct block_shape *shape);
/* The three in one, for a view that judges each block as it comes. */
enum block_kind block_judge(const struct model *model, const struct thread *thread,
			    struct habits *habits, const struct block *block);

/* How a thread has waited between its bursts of work so far. */
struct rests {
	u64 work_waits;
	u64 sleeps;
	bool awaited_work; /* the wait before the present burst was no timed sleep */
};

/* Whether a block of that kind ends a burst of work. It is counted in `rests`. */
bool block_ends_burst(struct rests *rests, const struct habits *habits, const struct block *block,
		      enum block_kind kind);

/* Whether the thread's process has that TEXT_RUNTIME. */
bool runtime_is(const struct model *model, const struct thread *thread, const char *runtime);
/* Threads that a JVM starts for itself, and those of them that collect garbage. */
bool is_jvm_thread(const struct thread *thread);
bool is_jvm_collector(const struct thread *thread);
