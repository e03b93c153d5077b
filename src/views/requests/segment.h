/* A stretch of one thread's time that is being added up: its states, its blocks and its blame. */
#pragma once

#include "analysis/evidence.h"
#include "views/requests/kinds.h"

/* Part of a wait for a CPU. Most spans are over before anyone asks whom they waited behind. */
struct unblamed_wait {
	u64 start_ns;
	struct wait_piece piece;
	bool throttled;
};

/* A zeroed one is empty. */
struct segment {
	struct spending spent;
	struct breakdown behind;
	VEC(struct unblamed_wait) waits; /* not in `behind` yet */
};

/* The part of a thread_span that falls to a segment. */
struct span_part {
	const struct thread *thread;
	const struct thread_span *span;
	struct window time;
	bool blamed; /* its wait began before blame's horizon, and went to `behind` whole */
};

/* Takes a record that the model is delivering. */
void segment_add_part(struct segment *segment, struct evidence *evidence,
		      const struct span_part *part);
/* Moves the waits that began before `until_ns` to `behind`, which must stay put until settled. */
void segment_blame(struct segment *segment, struct blame *blame, const struct thread *thread,
		   u64 until_ns);
void segment_merge(struct segment *into, const struct segment *more);
/* Empties it, but keeps its memory. */
void segment_clear(struct segment *segment);
void segment_free(struct segment *segment);
