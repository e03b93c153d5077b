/* What stack_counts.c collects and stacks.c makes rows of. */
#pragma once

#include "analysis/idle.h"
#include "analysis/stacks.h"

/* Time that is at no stack. */
#define STACK_OF_NEW_THREAD 0xffffffffU /* the wait before its first instruction */
#define STACK_UNSAMPLED 0xfffffffeU
#define STACK_OF_UNKNOWN_TIME 0xfffffffdU

/* It has no padding, as it is the key of a map. The waker is set only if wakers are kept apart. */
struct site_key {
	const struct thread *thread;
	const struct thread *waker; /* or NULL */
	u32 stack;
	u32 waker_stack;
	u64 waker_kind;
};

/* One thread's time off the CPU at one stack. */
struct stack_site {
	struct site_key key;
	struct stack_time time;
};

/* A site's blocks of one shape. */
struct site_blocks {
	const struct stack_site *site;
	struct block_shape shape;
	u64 ns;
};

struct sampled_stack {
	u32 stack;
	u64 count;
};

struct thread_stacks {
	/* A block and the wait for a CPU that follows it are one wait, of which these tell. */
	struct stack_site *site;
	u64 end_ns;
	u64 length_ns;
	bool moved_on; /* it may have run since its stack was taken */
	struct waker waker;
	u32 waker_stack;

	struct habits habits;
	u64 running_ns;
	u64 samples;
	struct map sampled; /* stack -> struct sampled_stack */
};

struct stack_counts {
	struct observer observer;
	const struct model *model;
	u32 states;
	bool wakers;
	struct map sites;		   /* struct site_key -> struct stack_site */
	struct map blocks;		   /* site and shape -> struct site_blocks */
	VEC(struct thread_stacks) threads; /* by index */
};
