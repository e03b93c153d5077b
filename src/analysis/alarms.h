/* Finds the stalls of selected threads as they happen, and limits how many are told. */
#pragma once

#include "analysis/stalls.h"

enum alarm_blocks { BLOCKS_NONE, BLOCKS_UNINTERRUPTIBLE, BLOCKS_ALL };

struct alarm_rules {
	u64 over_ns;
	enum alarm_blocks blocks;
	u64 per_minute; /* 0: no limit */
	/* A stall that goes on for long comes twice: while it is open, and when it has ended. */
	void (*tell)(void *context, const struct stall *stall);
	void *context;
};

/* Stalls are counted once each. */
struct alarm_counts {
	u64 stalls;
	u64 longest_ns;
};

/* `witnesses` outlives it. */
struct alarms *alarms_new(const struct witnesses *witnesses, const struct alarm_rules *rules);
void alarms_free(struct alarms *alarms);

/* Whether a stall is still going on that should be told by now. */
bool alarms_overdue(struct alarms *alarms);
/* Tells those that already were at `by_ns`. */
void alarms_tell_overdue(struct alarms *alarms, u64 by_ns);

struct alarm_counts alarms_total(const struct alarms *alarms);
/* Those that the rate limit held back since the last call. */
struct alarm_counts alarms_take_untold(struct alarms *alarms);
