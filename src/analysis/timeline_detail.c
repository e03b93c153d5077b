#include "analysis/timeline_detail.h"

#define FIRST_GRAIN_NS NS_PER_US

void detail_weigh(struct lanes *lanes)
{
	lanes->weight = 0;
	vec_each(lane, &lanes->lanes)
		lanes->weight += lane_weight(lane);
}

static int longer_first(const void *a, const void *b)
{
	return COMPARE(*(const u64 *)b, *(const u64 *)a);
}

/* Cuts `lengths` down to its `count` longest. Returns what a length must exceed to join them. */
static u64 keep_longest(u64_vec *lengths, size_t count)
{
	vec_sort(lengths, longer_first);
	if (lengths->len < count)
		return 0;
	lengths->len = count;
	return lengths->at[count - 1];
}

static bool is_selected(const struct timeline *timeline, size_t index)
{
	return timeline->model->threads.at[index]->selected;
}

static struct spared longest_waits(const struct timeline *timeline, size_t count)
{
	AUTO_VEC u64_vec lengths = { 0 };
	struct spared spared = { 0 };

	for (size_t index = 0; index < timeline->threads.lanes.len; index++) {
		const struct lane *lane = &timeline->threads.lanes.at[index];

		for (size_t i = 0; i < lane->spans.len && is_selected(timeline, index); i++) {
			if (!state_is_runnable(lane->spans.at[i].state) ||
			    lane_span_ns(lane, i) <= spared.over_ns)
				continue;
			vec_push(&lengths, lane_span_ns(lane, i));
			if (lengths.len == 4 * count)
				spared.over_ns = keep_longest(&lengths, count);
		}
	}
	spared.over_ns = keep_longest(&lengths, count);
	vec_each(length, &lengths)
		spared.ties += *length == spared.over_ns;
	return spared;
}

/* Threads that are not selected go first. They keep their totals, as a rename may select them. */
static void collapse_unselected(const struct timeline *timeline, struct lanes *lanes)
{
	for (size_t index = 0; index < lanes->lanes.len; index++)
		if (!is_selected(timeline, index))
			lane_coarsen(&lanes->lanes.at[index], NEVER, NULL);
	detail_weigh(lanes);
}

void detail_reduce(const struct timeline *timeline, struct lanes *lanes, size_t max_weight)
{
	bool threads = lanes == &timeline->threads;
	u64 grain_ns = max_u64(lanes->grain_ns, FIRST_GRAIN_NS);
	struct spared longest = { 0 };

	if (threads && lanes->weight > max_weight)
		collapse_unselected(timeline, lanes);
	if (threads && lanes->weight > max_weight)
		longest = longest_waits(timeline,
					min_u64(TIMELINE_SPARED_WAITS, max_weight / 16 + 1));
	for (; lanes->weight > max_weight; grain_ns *= 2) {
		struct spared spared = longest;
		size_t before = lanes->weight;

		vec_each(lane, &lanes->lanes)
			lane_coarsen(lane, grain_ns, threads ? &spared : NULL);
		detail_weigh(lanes);
		if (lanes->weight < before)
			lanes->grain_ns = grain_ns;
		if (grain_ns > model_window_ns(timeline->model) || grain_ns > NEVER / 2)
			break;
	}
}

typedef VEC(struct window) window_vec;

/* Notes in `known`, by span of the CPU's lane, that a thread waited there during `wait`. */
static void note_wait(const struct lane *cpu, window_vec *known, struct window wait)
{
	for (size_t i = lane_find(cpu, wait.from_ns);
	     i < cpu->spans.len && cpu->spans.at[i].start_ns < wait.to_ns; i++) {
		if (cpu->spans.at[i].state != USE_UNTRACED)
			continue;

		struct window *had = vec_slot(known, i);
		struct window part = { max_u64(wait.from_ns, cpu->spans.at[i].start_ns),
				       min_u64(wait.to_ns, lane_span_end(cpu, i)) };

		if (part.from_ns <= had->to_ns && had->from_ns <= part.to_ns && had->to_ns)
			*had = (struct window){ min_u64(part.from_ns, had->from_ns),
						max_u64(part.to_ns, had->to_ns) };
		else if (part.to_ns - part.from_ns > had->to_ns - had->from_ns)
			*had = part;
	}
}

static void split_untraced(struct lane *cpu, const window_vec *known)
{
	struct lane split = { 0 };

	for (size_t i = 0; i < cpu->spans.len; i++) {
		struct lane_span span = cpu->spans.at[i], held = span;

		if (i < known->len && known->at[i].to_ns && span.reason != USE_UNKNOWN) {
			held.start_ns = known->at[i].from_ns;
			held.state = span.reason;
			lane_add(&split, span, held.start_ns);
			lane_add(&split, held, known->at[i].to_ns);
			span.start_ns = known->at[i].to_ns;
		}
		lane_add(&split, span, lane_span_end(cpu, i));
	}
	vec_free(&cpu->spans);
	cpu->spans = split.spans;
}

void detail_reveal_rivals(struct timeline *timeline)
{
	size_t cpus = timeline->cpus.lanes.len;
	AUTO_FREE window_vec *known = xcalloc(cpus + 1, sizeof(*known));

	vec_each(lane, &timeline->threads.lanes)
		for (size_t i = 0; i < lane->spans.len; i++) {
			const struct lane_span *span = &lane->spans.at[i];

			if (state_is_runnable(span->state) && span->state != STATE_THROTTLED &&
			    span->cpu < cpus)
				note_wait(
					&timeline->cpus.lanes.at[span->cpu], &known[span->cpu],
					(struct window){ span->start_ns, lane_span_end(lane, i) });
		}
	for (size_t cpu = 0; cpu < cpus; cpu++) {
		if (known[cpu].len)
			split_untraced(&timeline->cpus.lanes.at[cpu], &known[cpu]);
		vec_free(&known[cpu]);
	}
}
