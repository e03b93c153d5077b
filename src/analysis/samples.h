/* On-CPU samples: what a thread ran in a range of time. They need FEATURE_PROFILE. */
#pragma once

#include "analysis/stacks.h"

/*
 * Keeps the samples of the last `keep_ns` (NEVER: of the whole window). Past about a million it
 * keeps every second one, then every fourth and so on, which leaves their shares unbiased.
 */
struct sample_log *sample_log_new(struct model *model, u64 keep_ns);
void sample_log_free(struct sample_log *log);

struct logged_sample {
	u64 time_ns;
	u32 stack;
	u32 number; /* among its thread's */
};

/* A thread's samples, in order. Valid until the next event. */
const struct logged_sample *sample_log_of(const struct sample_log *log, const struct thread *thread,
					  size_t *count);

/* Samples of any threads and ranges, added up. A zeroed one is empty. */
struct sample_set {
	struct map stacks; /* a TEXT_STACK id -> u64, its samples */
	u64 count;
};

/* Adds the thread's samples from `from_ns` up to `to_ns`. The cost is that of those samples. */
void sample_set_add(struct sample_set *set, const struct sample_log *log,
		    const struct thread *thread, u64 from_ns, u64 to_ns);
void sample_set_free(struct sample_set *set);

struct hot_function {
	const char *name;
	u64 self; /* samples in which it is the innermost user frame (kernel, if there is none) */
	u64 in_kernel; /* those of them that were inside a system call or a fault */
	u64 total;     /* samples in it and in what it calls */
};

struct hot_stack {
	struct stack_frames frames; /* without those that nearly every stack has */
	u64 count;
};

struct hotspots {
	u64 count;
	VEC(struct hot_function) functions; /* by falling `self` */
	VEC(struct hot_stack) stacks;	    /* by falling `count` */
	/* The deepest chain of user calls that most samples share, innermost first. May be empty.
	 */
	string_vec path;
	u64 path_count;
	struct map names; /* owns all names, which are clean text */
};

struct hotspots hotspots_of(const struct model *model, const struct sample_set *set);
void hotspots_free(struct hotspots *hotspots);
