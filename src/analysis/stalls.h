/* Single long waits, blocks and bursts of work, each with all that is needed to tell it. */
#pragma once

#include "analysis/evidence.h"

struct stall {
	struct owner thread; /* as it was then */
	struct owner waker;  /* who ended the block, or began the wait; OWNER_UNKNOWN if nobody */
	u64 start_ns;
	u64 end_ns;
	const char
		*span; /* the clean name of the application's span that it is, or NULL; borrowed */
	u32 stack;
	u8 state;  /* STATE_RUNNING for a burst or a span */
	bool open; /* it had not ended */

	/* A wait for a CPU. */
	struct breakdown behind; /* adds up to the stall */
	u64 ticket;		 /* for blame_cancel */
	u16 cpu;
	bool moved;
	u16 idle_cpu; /* another CPU that was idle for much of it, or CPU_NONE */
	u64 idle_ns;

	/* A block. */
	u8 reason;
	u8 kind; /* enum block_kind */
	u64 object;
	u32 waker_stack;
	struct owner holder;	   /* who had the lock for most of it; OWNER_UNKNOWN if not known */
	struct sample_set samples; /* of what ran on that path */
	struct path path;	   /* empty until stall_follow */
};

static inline u64 stall_length_ns(const struct stall *stall)
{
	return stall->end_ns - stall->start_ns;
}

/* With `later`, `behind` is complete only after blame_settle. It is never sorted. */
struct stall *stall_of_wait(struct evidence *evidence, const struct thread *thread,
			    const struct wait *wait, bool later);
struct stall *stall_of_block(const struct evidence *evidence, const struct thread *thread,
			     const struct block *block);
struct stall *stall_of_burst(const struct thread *thread, struct window burst, bool open);
/* Fills in the critical path of a block or a burst. `steps_left` is as in struct path. */
void stall_follow(const struct evidence *evidence, struct stall *stall, size_t *steps_left);
void stall_free(struct evidence *evidence, struct stall *stall);

enum affinity { AFFINITY_UNKNOWN, AFFINITY_ALLOWS, AFFINITY_EXCLUDES };
enum affinity affinity_for(const struct attrs *attrs, u16 cpu);

typedef VEC(struct stall *) stall_vec;

/* Longest first. Blocks that were idle, or that a timer or nothing ended, are no stalls. */
struct worst {
	u64 wait_floor_ns; /* nothing this short is among them */
	u64 block_floor_ns;
	stall_vec waits;
	stall_vec blocks;
};

/* Keeps the `count` worst of each kind for every thread. */
struct stalls *stalls_new(struct evidence *evidence, size_t count);
/* Sorts who each wait was behind. */
void stalls_sort(struct stalls *stalls);
void stalls_free(struct stalls *stalls);
const struct worst *stalls_of(const struct stalls *stalls, const struct thread *thread);
