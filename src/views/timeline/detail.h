/* Passes over a timeline's tracks that take detail away or add it. Only timeline.c calls them. */
#pragma once

#include "views/timeline/timeline.h"

/* Brings `weight` up to date. */
void detail_weigh(struct tracks *tracks);
/* Raises the grain of `tracks` until they weigh at most `max_weight`, or nothing more will merge.
 */
void detail_reduce(struct timeline *timeline, struct tracks *tracks, size_t max_weight);
/*
 * Gives the untraced time of each CPU its holder wherever a traced thread waited there. Such spans
 * carry the holder in `who`, and its `enum cpu_use` in `reason`.
 */
void detail_reveal_cpu_owners(struct timeline *timeline);
