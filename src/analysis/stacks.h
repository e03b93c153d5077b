/* Time off the CPU, by the stack at which it was spent. */
#pragma once

#include "analysis/summary.h"

#define KERNEL_SUFFIX "_[k]"
#define STACK_ELLIPSIS "..." /* stands for frames that were left out */

/* Counts the time in `states`, which holds BIT(state) for blocked and runnable states. */
struct stack_counts *stack_counts_new(struct model *model, u32 states);
void stack_counts_free(struct stack_counts *counts);

enum frame_choice { FRAMES_ALL, FRAMES_USER, FRAMES_KERNEL };

/* How much of each stack to keep. Stacks that then look the same are one row. */
struct stack_shape {
	enum group_by by; /* BY_AUTO joins the processes of one name */
	enum frame_choice frames;
	u64 depth;  /* user frames, from the innermost; 0 for all */
	bool brief; /* without the frames that nearly every stack has */
};

/* Innermost first, as clean text and without KERNEL_SUFFIX. */
struct stack_frames {
	string_vec kernel;
	string_vec user;
};

/* Appends the frames of a TEXT_STACK. `pool` owns their names. */
void stack_shape_frames(struct map *pool, const char *text, const struct stack_shape *shape,
			struct stack_frames *frames);
void stack_frames_free(struct stack_frames *frames);
/* Appends words that are equal for equal frames from one pool. */
void stack_frames_key(const struct stack_frames *frames, u64_vec *key);

/* The traced thread that `event` is a sample of, if it is one inside the window; else NULL. */
static inline struct thread *stack_sampled_thread(const struct model *model,
						  const struct event *event)
{
	struct thread *thread = event->kind == EV_PROFILE ? model_find(model, event->tid) : NULL;

	return thread && thread->traced && !thread->ended &&
			       window_holds(&model->window, event->time_ns)
		       ? thread
		       : NULL;
}

struct stack_time {
	u64 state_ns[STATE_COUNT];
	u64 reason_ns[REASON_COUNT];
	u64 blocked_ns;
	u64 runnable_ns;
	u64 waits;
	u64 longest_ns;
};

struct stack_row {
	char *name;		     /* of the group; clean text, as the frames are */
	const struct thread *thread; /* the group's first */
	u32 threads;
	string_vec kernel; /* innermost first, without KERNEL_SUFFIX */
	string_vec user;   /* never empty if `kernel` is: what is unknown has a name too */
	struct stack_time time;
};

struct stack_profile {
	enum group_by by;
	u32 states;
	VEC(struct stack_row) rows; /* longest first; they add up to `total` */
	struct stack_time total;
	struct map frames; /* owns the frames' names */
};

/* Of the selected threads. */
struct stack_profile stack_profile_of(const struct stack_counts *counts,
				      const struct stack_shape *shape);
void stack_profile_free(struct stack_profile *profile);

static inline u64 stack_time_ns(const struct stack_time *time)
{
	return time->blocked_ns + time->runnable_ns;
}

/* What most of the blocked time was spent on. */
enum reason stack_time_reason(const struct stack_time *time);
