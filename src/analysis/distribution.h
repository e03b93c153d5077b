/* A histogram of durations, fine enough for quantiles and small enough to keep for each thread. */
#pragma once

#include "base/mem.h"
#include "core/hist.h"

/* 16 buckets per power of two: the middle of one is within 3.2% of all that it holds. */
enum { DISTRIBUTION_BITS = 4 };

/* A zeroed one is empty. Fields are for reading; the first four are exact. */
struct distribution {
	u64 count;
	u64 sum;
	u64 min;
	u64 max;
	u32 first_bucket; /* only the range that has values is stored */
	u32 buckets;
	u64 *counts;
};

void distribution_add(struct distribution *distribution, u64 value);
void distribution_merge(struct distribution *into, const struct distribution *from);
void distribution_free(struct distribution *distribution);

/* The least value that `share` (0 to 1) of the values do not exceed; UNKNOWN_NS if there is none.
 */
u64 distribution_quantile(const struct distribution *distribution, double share);
/* How many values are in [from, to). Exact where the bounds are 0 or powers of two. */
u64 distribution_count_between(const struct distribution *distribution, u64 from, u64 to);
