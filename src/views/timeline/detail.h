/* Passes over a timeline's tracks that take detail away or add it. Only timeline.c calls them. */
#pragma once

#include "views/timeline/timeline.h"

/* Brings `weight` up to date. */
void detail_weigh(struct tracks *tracks);
/* Merges ever longer spans until `tracks` weigh at most `max_weight`, or no more will merge. */
void detail_reduce(struct timeline *timeline, struct tracks *tracks, size_t max_weight);
/*
 * While a traced thread waits for a CPU, the source says who has it, even if that task is not
 * traced. This turns those parts of untraced spans into the `who` and the `reason` (an `enum
 * cpu_use`) that the spans carry.
 */
void detail_reveal_cpu_owners(struct timeline *timeline);
