#include "analysis/lane.h"

enum {
	MIX_WEIGHT = 4,	    /* a mixed span takes about as much room as this many plain ones */
	GRAINS_PER_MIX = 4, /* and is no longer than this */
};

void lane_add(struct lane *lane, struct lane_span span, u64 end_ns)
{
	if (lane->spans.len && span.start_ns > lane->end_ns)
		vec_push(&lane->spans, (struct lane_span){ .start_ns = lane->end_ns,
							   .who = WHO_NONE,
							   .cpu = CPU_NONE });
	span.start_ns = max_u64(span.start_ns, lane->end_ns);
	if (end_ns > span.start_ns)
		vec_push(&lane->spans, span);
	if (lane->spans.len)
		lane->end_ns = max_u64(end_ns, span.start_ns);
}

void lane_free(struct lane *lane)
{
	vec_free(&lane->spans);
	vec_free(&lane->mixes);
	*lane = (struct lane){ 0 };
}

static size_t bisect(const struct lane *lane, u64 time_ns, size_t low, size_t high)
{
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (lane_span_end(lane, middle) > time_ns)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

size_t lane_find(const struct lane *lane, u64 time_ns)
{
	return bisect(lane, time_ns, 0, lane->spans.len);
}

size_t lane_find_near(const struct lane *lane, u64 time_ns, size_t hint)
{
	size_t step = 4;

	if (hint >= lane->spans.len || lane->spans.at[hint].start_ns > time_ns)
		return lane_find(lane, time_ns);
	for (; hint + step < lane->spans.len && lane->spans.at[hint + step].start_ns <= time_ns;
	     step *= 2)
		hint += step;
	return bisect(lane, time_ns, hint, min_u64(hint + step, lane->spans.len));
}

u64 lane_overlap_ns(const struct lane *lane, size_t index, u64 from_ns, u64 to_ns)
{
	return sub_or_zero(min_u64(lane_span_end(lane, index), to_ns),
			   max_u64(lane->spans.at[index].start_ns, from_ns));
}

/* Adds `part_ns` of a span to `sum`. */
static void add_part(struct mix *sum, const struct lane *lane, size_t index, u64 part_ns)
{
	const struct lane_span *span = &lane->spans.at[index];
	u64 whole_ns = lane_span_ns(lane, index);

	if (span->state != SPAN_MIXED) {
		sum->state_ns[span->state] += part_ns;
		return;
	}
	for (size_t state = 0; state < STATE_COUNT; state++) {
		u64 ns = lane->mixes.at[span->mix].state_ns[state];

		if (part_ns < whole_ns)
			ns = (u64)((double)ns * (double)part_ns / (double)whole_ns);
		sum->state_ns[state] += ns;
	}
}

struct mix lane_totals(const struct lane *lane, u64 from_ns, u64 to_ns)
{
	struct mix sum = { 0 };

	for (size_t i = lane_find(lane, from_ns);
	     i < lane->spans.len && lane->spans.at[i].start_ns < to_ns; i++)
		add_part(&sum, lane, i, lane_overlap_ns(lane, i, from_ns, to_ns));
	return sum;
}

size_t lane_weight(const struct lane *lane)
{
	return lane->spans.len + lane->mixes.len * (MIX_WEIGHT - 1);
}

static bool must_stay(const struct lane *lane, size_t index, u64 grain_ns)
{
	const struct lane_span *span = &lane->spans.at[index];

	return span->state != SPAN_MIXED && (span->spared || lane_span_ns(lane, index) >= grain_ns);
}

static void copy_span(struct lane *to, const struct lane *from, size_t index)
{
	struct lane_span span = from->spans.at[index];

	if (span.state == SPAN_MIXED) {
		vec_push(&to->mixes, from->mixes.at[span.mix]);
		span.mix = (u32)to->mixes.len - 1;
	}
	vec_push(&to->spans, span);
}

/* Appends the spans from `first` to before `end`: as one, if that takes less room. */
static void merge_spans(struct lane *to, const struct lane *from, size_t first, size_t end)
{
	struct lane_span merged = { .who = WHO_NONE, .cpu = CPU_NONE, .state = SPAN_MIXED };
	struct mix mix = { 0 };
	size_t weight = 0;

	for (size_t i = first; i < end; i++) {
		weight += from->spans.at[i].state == SPAN_MIXED ? MIX_WEIGHT : 1;
		add_part(&mix, from, i, lane_span_ns(from, i));
	}
	if (weight <= MIX_WEIGHT) {
		for (size_t i = first; i < end; i++)
			copy_span(to, from, i);
		return;
	}
	merged.start_ns = from->spans.at[first].start_ns;
	merged.mix = (u32)to->mixes.len;
	vec_push(&to->mixes, mix);
	vec_push(&to->spans, merged);
}

void lane_coarsen(struct lane *lane, u64 grain_ns)
{
	struct lane coarse = { .end_ns = lane->end_ns };
	size_t first = 0;

	for (size_t i = 0; i < lane->spans.len; i++) {
		u64 run_ns = lane_span_end(lane, i) - lane->spans.at[first].start_ns;
		bool stays = must_stay(lane, i, grain_ns);

		if (!stays && run_ns / GRAINS_PER_MIX <= grain_ns)
			continue;
		merge_spans(&coarse, lane, first, i);
		if (stays)
			copy_span(&coarse, lane, i);
		first = i + stays;
	}
	merge_spans(&coarse, lane, first, lane->spans.len);
	lane_free(lane);
	*lane = coarse;
}
