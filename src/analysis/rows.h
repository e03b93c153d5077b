/* What summary.c shares with intervals.c. */
#pragma once

#include "analysis/summary.h"

/* A summary of the window so far that has no rows yet. */
struct summary *summary_new(const struct model *model);
/* A thread's figures since its window began. `estimates` and `delays` are left to summary_add. */
struct summary_row summary_row_of(const struct model *model, const struct thread *thread);
/* Names and adds `row`, with copies of the samples and delays, either of which may be NULL. */
void summary_add(struct summary *summary, struct summary_row row, const struct estimates *samples,
		 const struct coarse_hist *delays);
/* Counts the threads and processes, and puts the busiest first. */
void summary_complete(struct summary *summary);

/* Sets the parts of running from the row's totals, `split`, `irq_ns` and `reclaim_ns`. */
void running_parts_divide(struct summary_row *row);
/* Call it once the row's threads and totals have been added to the group. */
void running_parts_merge(struct summary_row *group, const struct summary_row *row);
