#include "views/timeline/track.h"

enum {
	MIX_WEIGHT = 4,	    /* a mixed span takes about as much room as this many plain ones */
	GRAINS_PER_MIX = 4, /* and is no longer than this */
};

void track_add(struct track *track, struct track_span span, u64 end_ns)
{
	if (track->spans.len && span.start_ns > track->end_ns)
		vec_push(&track->spans, (struct track_span){ .start_ns = track->end_ns,
							     .who = WHO_NONE,
							     .cpu = CPU_NONE });
	span.start_ns = max_u64(span.start_ns, track->end_ns);
	if (end_ns > span.start_ns)
		vec_push(&track->spans, span);
	if (track->spans.len)
		track->end_ns = max_u64(end_ns, span.start_ns);
}

void track_free(struct track *track)
{
	vec_free(&track->spans);
	vec_free(&track->mixes);
	*track = (struct track){ 0 };
}

static size_t bisect(const struct track *track, u64 time_ns, size_t low, size_t high)
{
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (track_span_end(track, middle) > time_ns)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

size_t track_find(const struct track *track, u64 time_ns)
{
	return bisect(track, time_ns, 0, track->spans.len);
}

size_t track_find_near(const struct track *track, u64 time_ns, size_t hint)
{
	size_t step = 4;

	if (hint >= track->spans.len || track->spans.at[hint].start_ns > time_ns)
		return track_find(track, time_ns);
	for (; hint + step < track->spans.len && track->spans.at[hint + step].start_ns <= time_ns;
	     step *= 2)
		hint += step;
	return bisect(track, time_ns, hint, min_u64(hint + step, track->spans.len));
}

u64 track_overlap_ns(const struct track *track, size_t index, u64 from_ns, u64 to_ns)
{
	return sub_or_zero(min_u64(track_span_end(track, index), to_ns),
			   max_u64(track->spans.at[index].start_ns, from_ns));
}

/* Adds `part_ns` of a span to `sum`. */
static void add_part(struct mix *sum, const struct track *track, size_t index, u64 part_ns)
{
	const struct track_span *span = &track->spans.at[index];
	u64 whole_ns = track_span_ns(track, index);

	if (span->state != SPAN_MIXED) {
		sum->state_ns[span->state] += part_ns;
		return;
	}
	for (size_t state = 0; state < STATE_COUNT; state++) {
		u64 ns = track->mixes.at[span->mix].state_ns[state];

		if (part_ns < whole_ns)
			ns = (u64)((double)ns * (double)part_ns / (double)whole_ns);
		sum->state_ns[state] += ns;
	}
}

struct mix track_totals(const struct track *track, u64 from_ns, u64 to_ns)
{
	struct mix sum = { 0 };

	for (size_t i = track_find(track, from_ns);
	     i < track->spans.len && track->spans.at[i].start_ns < to_ns; i++)
		add_part(&sum, track, i, track_overlap_ns(track, i, from_ns, to_ns));
	return sum;
}

size_t track_weight(const struct track *track)
{
	return track->spans.len + track->mixes.len * (MIX_WEIGHT - 1);
}

static bool must_stay(const struct track *track, size_t index, u64 grain_ns)
{
	const struct track_span *span = &track->spans.at[index];

	return span->state != SPAN_MIXED &&
	       (span->spared || track_span_ns(track, index) >= grain_ns);
}

static void copy_span(struct track *to, const struct track *from, size_t index)
{
	struct track_span span = from->spans.at[index];

	if (span.state == SPAN_MIXED) {
		vec_push(&to->mixes, from->mixes.at[span.mix]);
		span.mix = (u32)to->mixes.len - 1;
	}
	vec_push(&to->spans, span);
}

/* Appends the spans from `first` to before `end`: as one, if that takes less room. */
static void merge_spans(struct track *to, const struct track *from, size_t first, size_t end)
{
	struct track_span merged = { .who = WHO_NONE, .cpu = CPU_NONE, .state = SPAN_MIXED };
	struct mix mix = { 0 };
	size_t weight = 0;

	for (size_t i = first; i < end; i++) {
		weight += from->spans.at[i].state == SPAN_MIXED ? MIX_WEIGHT : 1;
		add_part(&mix, from, i, track_span_ns(from, i));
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

void track_coarsen(struct track *track, u64 grain_ns)
{
	struct track coarse = { .end_ns = track->end_ns };
	size_t first = 0;

	if (track_weight(track) <= MIX_WEIGHT)
		return;
	for (size_t i = 0; i < track->spans.len; i++) {
		u64 run_ns = track_span_end(track, i) - track->spans.at[first].start_ns;
		bool stays = must_stay(track, i, grain_ns);

		if (!stays && run_ns / GRAINS_PER_MIX <= grain_ns)
			continue;
		merge_spans(&coarse, track, first, i);
		if (stays)
			copy_span(&coarse, track, i);
		first = i + stays;
	}
	merge_spans(&coarse, track, first, track->spans.len);
	track_free(track);
	*track = coarse;
}
