/* Single long waits, each with all that is needed to tell it. */
#pragma once

#include "analysis/blame.h"
#include "analysis/critical_path.h"

/* The analyses that explain a wait, observing one model. */
struct witnesses {
	struct model *model;
	struct blame *blame;
	struct causes *causes;
	struct paths *paths;
};

struct witnesses witnesses_new(struct model *model, size_t history_bytes);
void witnesses_free(struct witnesses *witnesses);

struct stall {
	struct owner thread; /* as it was then */
	struct owner waker;  /* who ended the block, or began the wait; OWNER_UNKNOWN if nobody */
	u64 start_ns;
	u64 end_ns;
	u8 state;
	bool open; /* it had not ended */

	/* A wait for a CPU. */
	struct breakdown behind; /* sorted; adds up to the stall */
	u16 cpu;
	bool moved;
	u16 idle_cpu; /* another CPU that was idle for much of it, or CPU_NONE */
	u64 idle_ns;

	/* A block. */
	u8 reason;
	struct path path; /* empty until stall_follow */
};

static inline u64 stall_length_ns(const struct stall *stall)
{
	return stall->end_ns - stall->start_ns;
}

struct stall stall_of_wait(const struct witnesses *witnesses, const struct thread *thread,
			   const struct wait *wait);
struct stall stall_of_block(const struct thread *thread, const struct block *block);
/* Fills in a block's critical path. Returns how many spans that took. */
size_t stall_follow(const struct witnesses *witnesses, struct stall *stall);
void stall_free(struct stall *stall);

enum affinity { AFFINITY_UNKNOWN, AFFINITY_ALLOWS, AFFINITY_EXCLUDES };
enum affinity affinity_for(const struct attrs *attrs, u16 cpu);

typedef VEC(struct stall) stall_vec;

/* Longest first. Blocks that a timer ended, or nothing did, are no stalls. */
struct worst {
	stall_vec waits;
	stall_vec blocks;
};

/* Keeps the `count` worst of each kind for every thread. `witnesses` outlives it. */
struct stalls *stalls_new(const struct witnesses *witnesses, size_t count);
void stalls_free(struct stalls *stalls);
struct worst *stalls_of(struct stalls *stalls, const struct thread *thread);
