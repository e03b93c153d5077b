/* Finds the stalls of selected threads as they happen, and limits how many are told. */
#pragma once

#include "analysis/spans.h"
#include "analysis/stalls.h"

/* What to watch: BIT(kind) for each enum block_kind, and these. */
enum { WATCH_CPU = BIT(16), WATCH_UNINTERRUPTIBLE = BIT(17) };

struct trigger_rules {
	u64 over_ns;
	u32 kinds;
	u64 burst_ns;		 /* 0: bursts of work are not watched */
	const span_specs *spans; /* the application's spans to watch; NULL for none */
	u64 per_minute;		 /* 0: no limit */
	/* A stall that goes on for long comes twice: while it is open, and when it has ended. */
	void (*tell)(void *context, const struct stall *stall, bool late);
	void *context;
};

/* Stalls are counted once each. */
struct trigger_counts {
	u64 stalls;
	u64 longest_ns;
};

/* `evidence` outlives it. */
struct triggers *triggers_new(struct evidence *evidence, const struct trigger_rules *rules);
void triggers_free(struct triggers *triggers);

/* Whether a stall is still going on that should be told by now. */
bool triggers_overdue(struct triggers *triggers);
/* Tells those that already were at `by_ns`. */
void triggers_tell_overdue(struct triggers *triggers, u64 by_ns);

struct trigger_counts triggers_total(const struct triggers *triggers);
/*
 * Those that the rate limit held back since the last call. If one of them was the worst of all in
 * that time, it is told now, as late, and is not among them.
 */
struct trigger_counts triggers_take_untold(struct triggers *triggers);
