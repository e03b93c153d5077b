/* Packs a timeline's tracks into the columns that page/decode.js reads. */
#pragma once

#include "analysis/summary.h"
#include "views/timeline/timeline.h"

/*
 * A column is a run of varints, of which the first bytes, the second bytes and so on lie in planes
 * of their own, because like bytes compress better together.
 */
enum { PACK_COLUMNS = 15, PACK_PLANES = 4 };

struct pack {
	byte_vec planes[PACK_COLUMNS][PACK_PLANES];
};

/* Each of `cpus` CPUs and its interrupts, then the threads of the summary in its order. */
void pack_timeline(struct pack *pack, const struct timeline *timeline,
		   const struct summary *summary, size_t cpus);
void pack_free(struct pack *pack);
