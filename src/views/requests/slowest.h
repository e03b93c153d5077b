/* The longest spans, with all that explains each. */
#pragma once

#include "views/requests/segment.h"

struct slow_span {
	const struct span_kind_totals *kind;
	const struct thread *thread;
	u64 start_ns;
	u64 length_ns;
	struct segment segment;
	struct path path;
	struct sample_set samples; /* of what ran on that path */
	bool followed;		   /* `path` is as complete as it will be */
};

/* Zero it, and set the first two. */
struct slowest {
	struct evidence *evidence;
	size_t limit;
	VEC(struct slow_span) spans; /* longest first */
	u64 followed_at;	     /* by paths_span_count */
};

/* Keeps a copy of the span, if it is among the longest. */
void slowest_offer(struct slowest *slowest, const struct span_kind_totals *kind,
		   const struct thread *thread, u64 start_ns, const struct segment *segment);
/* As segment_blame, for all of them. */
void slowest_blame(struct slowest *slowest, u64 until_ns);
/* Call it often: follows critical paths before the history that they need is forgotten. */
void slowest_keep_up(struct slowest *slowest);
/* Follows the rest, and sorts each span's lists. */
void slowest_finish(struct slowest *slowest);
/* Empties it. */
void slowest_free(struct slowest *slowest);
