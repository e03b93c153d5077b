/* The spans of one name: their lengths, and where the typical and the slowest spent their time. */
#pragma once

#include "analysis/blocks.h"
#include "analysis/distribution.h"

/* The time of one span, or of several added up. A zeroed one is empty. */
struct spending {
	u64 count;
	u64 state_ns[STATE_COUNT];
	waited_for_vec waited_for;
};

u64 spending_total_ns(const struct spending *spending);
void spending_add(struct spending *into, const struct spending *more);
void spending_free(struct spending *spending);

struct span_kind_totals {
	char *name; /* clean */
	bool is_burst;
	u64 unfinished; /* these three as in struct span_name */
	u64 unmatched;
	u64 instants;
	struct distribution lengths;
	struct map by_length; /* struct spending, by the bucket of `lengths` */
	/* Set by span_kind_finish. They hold means, and how many spans those are of. */
	struct spending typical; /* the middle half */
	struct spending tail;	 /* the slowest 1%, or the one slowest */
};

typedef VEC(struct span_kind_totals *) span_kinds;

void span_kind_add(struct span_kind_totals *kind, const struct spending *span);
void span_kind_finish(struct span_kind_totals *kind);
void span_kind_free(struct span_kind_totals *kind);
