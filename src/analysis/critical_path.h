/*
 * The critical path of a thread: its own time, with each block that another thread ended replaced
 * by what that thread did meanwhile, and so on back through the wakeups and births.
 */
#pragma once

#include "analysis/causes.h"

/* A path's breakdowns are tagged with one of these. */
struct activity {
	u8 state;  /* RUNNING, RUNNABLE, THROTTLED, UNKNOWN, or a blocked state */
	u8 reason; /* if it is known, `state` is STATE_BLOCKED */
};

struct activity activity_of_tag(u8 tag);

/* The two add up to the time followed. */
struct path {
	struct breakdown own;	 /* the thread itself */
	struct breakdown others; /* the threads that it waited for */
};

/* Observes `model`, and remembers as many of the latest spans as fit in about `bytes`. */
struct paths *paths_new(struct model *model, struct causes *causes, size_t bytes);
void paths_free(struct paths *paths);
/* Time before this has been forgotten; 0 if none has. */
u64 paths_horizon_ns(const struct paths *paths);

/* Adds the part of the thread's life inside `part` to `path`. Returns how many spans that took. */
size_t paths_follow(const struct paths *paths, const struct thread *thread, struct window part,
		    struct path *path);
/* Both breakdowns as one, sorted. */
struct breakdown path_whole(const struct path *path);
void path_free(struct path *path);
