#include "views/requests/kinds.h"

u64 spending_total_ns(const struct spending *spending)
{
	u64 total_ns = 0;

	for (size_t state = 0; state < STATE_COUNT; state++)
		total_ns += spending->state_ns[state];
	return total_ns;
}

void spending_add(struct spending *into, const struct spending *more)
{
	into->count += more->count;
	for (size_t state = 0; state < STATE_COUNT; state++)
		into->state_ns[state] += more->state_ns[state];
	vec_each(entry, &more->waited_for)
		waited_for_add(&into->waited_for, entry);
}

void spending_free(struct spending *spending)
{
	waited_for_free(&spending->waited_for);
}

static u64 scaled(u64 value, u64 times, u64 over)
{
	return (u64)((unsigned __int128)value * times / over);
}

static void spending_scale(struct spending *spending, u64 times, u64 over)
{
	for (size_t state = 0; state < STATE_COUNT; state++)
		spending->state_ns[state] = scaled(spending->state_ns[state], times, over);
	vec_each(entry, &spending->waited_for) {
		entry->time_ns = scaled(entry->time_ns, times, over);
		entry->count = (entry->count * times + over - 1) / over; /* never down to none */
		entry->timeouts = (entry->timeouts * times + over - 1) / over;
		entry->owners.total_ns = scaled(entry->owners.total_ns, times, over);
		vec_each(owner, &entry->owners)
			owner->time_ns = scaled(owner->time_ns, times, over);
	}
}

void span_kind_add(struct span_kind_totals *kind, const struct spending *span)
{
	u64 length_ns = spending_total_ns(span);
	struct spending *bucket = map_slot(
		&kind->by_length, hist_bucket(length_ns, DISTRIBUTION_BITS), sizeof(*bucket));

	distribution_add(&kind->lengths, length_ns);
	spending_add(bucket, span);
}

/* The mean of the spans whose ranks are in [from, to). A bucket at an edge counts in part. */
static struct spending mean_between(const struct span_kind_totals *kind, u64 from, u64 to)
{
	struct spending mean = { 0 };
	u64 rank = 0;

	for (u32 number = kind->lengths.first_bucket; rank < to; number++) {
		const struct spending *bucket = map_find(&kind->by_length, number);
		u64 next_rank = rank + (bucket ? bucket->count : 0);
		u64 inside = sub_or_zero(min_u64(next_rank, to), max_u64(rank, from));
		CLEANUP(spending_free) struct spending part = { 0 };

		rank = next_rank;
		if (!bucket || !inside)
			continue;
		spending_add(&part, bucket);
		spending_scale(&part, inside, bucket->count);
		spending_add(&mean, &part);
	}
	mean.count = to - from;
	spending_scale(&mean, 1, mean.count);
	waited_for_sort(&mean.waited_for);
	return mean;
}

void span_kind_finish(struct span_kind_totals *kind)
{
	u64 count = kind->lengths.count;

	if (!count)
		return;
	/* Of two or three spans, the slowest is not typical. */
	kind->typical = mean_between(kind, count / 4, max_u64(count * 3 / 4, 1));
	kind->tail = mean_between(kind, count - max_u64(count / 100, 1), count);
}

void span_kind_free(struct span_kind_totals *kind)
{
	map_each(struct spending, bucket, &kind->by_length)
		spending_free(bucket);
	map_free(&kind->by_length);
	spending_free(&kind->typical);
	spending_free(&kind->tail);
	distribution_free(&kind->lengths);
	free(kind->name);
}
