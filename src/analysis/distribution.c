#include "analysis/distribution.h"

#include <math.h>
#include <string.h>

enum { GROWTH = 1 << DISTRIBUTION_BITS };

/* Widens the stored range, by whole powers of two, until it holds `bucket`. */
static void cover(struct distribution *distribution, u32 bucket)
{
	u32 first = bucket / GROWTH * GROWTH;
	u32 end = first + GROWTH;

	if (distribution->counts) {
		first = (u32)min_u64(first, distribution->first_bucket);
		end = (u32)max_u64(end, distribution->first_bucket + distribution->buckets);
	}

	u64 *counts = xcalloc(end - first, sizeof(*counts));

	if (distribution->counts)
		memcpy(counts + (distribution->first_bucket - first), distribution->counts,
		       distribution->buckets * sizeof(*counts));
	free(distribution->counts);
	distribution->counts = counts;
	distribution->first_bucket = first;
	distribution->buckets = end - first;
}

static u64 *counter_of(struct distribution *distribution, u32 bucket)
{
	if (!distribution->counts || bucket - distribution->first_bucket >= distribution->buckets)
		cover(distribution, bucket);
	return &distribution->counts[bucket - distribution->first_bucket];
}

static void add_figures(struct distribution *distribution, u64 count, u64 sum, u64 min, u64 max)
{
	distribution->min = distribution->count ? min_u64(distribution->min, min) : min;
	distribution->max = max_u64(distribution->max, max);
	distribution->count += count;
	distribution->sum += sum;
}

void distribution_add(struct distribution *distribution, u64 value)
{
	++*counter_of(distribution, hist_bucket(value, DISTRIBUTION_BITS));
	add_figures(distribution, 1, value, value, value);
}

void distribution_merge(struct distribution *into, const struct distribution *from)
{
	if (!from->count)
		return;
	for (u32 i = 0; i < from->buckets; i++)
		*counter_of(into, from->first_bucket + i) += from->counts[i];
	add_figures(into, from->count, from->sum, from->min, from->max);
}

void distribution_free(struct distribution *distribution)
{
	free(distribution->counts);
	*distribution = (struct distribution){ 0 };
}

static u64 bucket_middle(u32 bucket)
{
	u64 start = hist_bucket_start(bucket, DISTRIBUTION_BITS);

	return start + (hist_bucket_start(bucket + 1, DISTRIBUTION_BITS) - start) / 2;
}

u64 distribution_quantile(const struct distribution *distribution, double share)
{
	if (!distribution->count)
		return UNKNOWN_NS;

	/* The slack keeps a product such as 0.9 * 10 from being rounded up to the next rank. */
	u64 rank = (u64)ceil(share * (double)distribution->count * (1 - 1e-12));
	u64 seen = 0;

	if (rank >= distribution->count)
		return distribution->max;
	if (rank <= 1)
		return distribution->min;

	u32 i = 0;

	while ((seen += distribution->counts[i]) < rank)
		i++;
	return min_u64(max_u64(bucket_middle(distribution->first_bucket + i), distribution->min),
		       distribution->max);
}

u64 distribution_count_between(const struct distribution *distribution, u64 from, u64 to)
{
	u64 count = 0;

	for (u32 i = 0; i < distribution->buckets; i++) {
		u64 start = hist_bucket_start(distribution->first_bucket + i, DISTRIBUTION_BITS);

		if (start >= from && start < to)
			count += distribution->counts[i];
	}
	return count;
}
