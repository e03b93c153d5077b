/* Samples what a blocked thread waits for, from its state, its wait channel and its system call. */
#pragma once

#include "capture/procfs/task.h"
#include "stream/source.h"

struct sampled_block {
	u8 state; /* a blocked state, or STATE_UNKNOWN if the thread is not blocked */
	u8 reason;
};

/* What a thread was last found in, and the time that stands for and has not been sent. */
struct block_sample {
	struct sampled_block kind;
	u64 weight_ns;
	bool look_again; /* the thread was still on its way to sleep */
};

/* Refines `kind` by the name of the kernel function that the thread sleeps in. */
struct sampled_block block_refine(struct sampled_block kind, const char *wchan);

/* Looks at a thread whose stat file was just read, first sending what it was found in before. */
MUST_USE struct error *block_take_sample(struct block_sample *sample, struct task_id id,
					 const struct task_stat *stat, u64 time_ns,
					 struct sink *sink);
/* Sends the weight gathered so far as an EV_ESTIMATE. */
MUST_USE struct error *block_flush(struct block_sample *sample, u32 tid, u64 time_ns,
				   struct sink *sink);
