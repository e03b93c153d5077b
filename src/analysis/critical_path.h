/*
 * The critical path of a thread: its own time, with each block that another thread ended replaced
 * by what that thread did meanwhile, and so on back through the wakeups and births. A wait for a
 * lock is replaced by what each of its holders did in turn.
 */
#pragma once

#include "analysis/blocks.h"

/* A path's breakdowns are tagged with one of these. */
struct activity {
	u8 state;  /* RUNNING, RUNNABLE, THROTTLED, UNKNOWN, or a blocked state */
	u8 reason; /* if it is known, `state` is STATE_BLOCKED */
	bool idle; /* it was waiting for work; never set by FOLLOW_ALL */
};

u8 tag_of_activity(u8 state, u8 reason);
struct activity activity_of_tag(u8 tag);

enum follow {
	FOLLOW_ALL,
	/* To the root cause: a thread that waits for work is not held up by whoever brings some. */
	FOLLOW_CAUSES,
	FOLLOW_ONE_HOP, /* what the holders or wakers themselves did */
};

/* Zero it, and set what is needed of the first four. The breakdowns add up to the time followed. */
struct path {
	enum follow follow;
	size_t *steps_left; /* shared among paths, and counted down; NULL for no limit */
	/* Gets each part of the path in which a thread ran. */
	void (*ran)(void *context, const struct thread *thread, struct window part);
	void *context;
	struct breakdown own;	 /* the thread itself */
	struct breakdown others; /* the threads that it waited for */
};

/* Observes `model`, and remembers as many of the latest spans as fit in about `bytes`. */
struct paths *paths_new(struct model *model, const struct blocks *blocks, const struct locks *locks,
			size_t bytes);
void paths_free(struct paths *paths);
/* Time before this has been forgotten; 0 if none has. */
u64 paths_horizon_ns(const struct paths *paths);
/* How many spans it has seen. */
u64 paths_span_count(const struct paths *paths);

/* Adds the part of the thread's life inside `part`. Returns false if the steps ran out first. */
bool paths_follow(const struct paths *paths, const struct thread *thread, struct window part,
		  struct path *path);
/*
 * Adds the thread's blocks that went to the block totals in `mask`. If that would take more than
 * about `steps`, it adds an even sample of them.
 */
void paths_follow_blocks(const struct paths *paths, const struct thread *thread, u64 mask,
			 size_t steps, struct path *path);
/* How long the thread ran inside `part`, as far as is remembered. */
u64 paths_running_ns(const struct paths *paths, const struct thread *thread, struct window part);

/* Both breakdowns as one, sorted. */
struct breakdown path_whole(const struct path *path);
void path_free(struct path *path);
#define AUTO_PATH CLEANUP(path_free)
