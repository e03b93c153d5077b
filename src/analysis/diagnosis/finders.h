/* What the parts of the diagnosis share. */
#pragma once

#include <string.h>

#include "analysis/findings.h"

/* Below this, a share of the window is noise. */
#define NOTABLE_NS (20 * NS_PER_MS)

struct diagnosis {
	const struct model *model;
	const struct summary *threads;
	struct evidence *evidence; /* or NULL */
	struct findings findings;
	VEC(const struct summary_row *)
	rows; /* by thread index; NULL for one that is not selected */
};

/* Each adds the findings of its sort. Later ones may merge theirs into earlier ones. */
void find_throttling(struct diagnosis *diagnosis);
void find_cpu_waits(struct diagnosis *diagnosis);
void find_deadlocks(struct diagnosis *diagnosis);
void find_hindrances(struct diagnosis *diagnosis);
void find_hindrances_in_totals(struct diagnosis *diagnosis);
void find_in_running(struct diagnosis *diagnosis);

/* These follow a finding's blocks to their cause, and return false if there is none to report. */
bool trace_lock(struct diagnosis *diagnosis, struct finding *finding);
bool trace_peer(struct diagnosis *diagnosis, struct finding *finding);
bool trace_safepoint(struct diagnosis *diagnosis, struct finding *finding);
/* Whether threads that wait on one semaphore hold each other up, as on a lock. */
bool takes_turns(struct diagnosis *diagnosis, struct finding *finding);
/* Adds the finding's cost to an earlier one that is its root cause, if there is one. */
bool merge_into_root_cause(struct diagnosis *diagnosis, const struct finding *finding);

struct finding finding_new(enum finding_kind kind);
/* Also adds the time to the finding's, and the thread's working time to its whole. */
void finding_add_victim(const struct diagnosis *diagnosis, struct finding *finding,
			struct victim victim);
void finding_free(struct finding *finding);
/* Takes over the finding: it is listed if `found`, and freed otherwise. */
void diagnosis_settle(struct diagnosis *diagnosis, struct finding *finding, bool found);

static inline bool is_real_time(const struct attrs *attrs)
{
	return attrs->prio != PRIO_NONE && attrs->prio < 100;
}
