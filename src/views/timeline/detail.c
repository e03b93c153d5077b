#include "views/timeline/detail.h"

#define FIRST_GRAIN_NS NS_PER_US

void detail_weigh(struct tracks *tracks)
{
	tracks->weight = 0;
	vec_each(track, &tracks->tracks)
		tracks->weight += track_weight(track);
}

/* The spans of one wait for a CPU, from `first` to before `end`. */
struct wait_spans {
	const struct track *track;
	size_t first, end;
	u64 length_ns;
};

typedef VEC(struct wait_spans) wait_vec;

static int longer_first(const void *a, const void *b)
{
	return COMPARE(((const struct wait_spans *)b)->length_ns,
		       ((const struct wait_spans *)a)->length_ns);
}

/* Keeps the `count` longest waits, and returns the shortest one's length; 0 if there are fewer. */
static u64 keep_longest(wait_vec *waits, size_t count)
{
	vec_sort(waits, longer_first);
	if (!waits->at || waits->len < count)
		return 0;
	waits->len = count;
	return waits->at[count - 1].length_ns;
}

static bool is_selected(const struct timeline *timeline, size_t index)
{
	return timeline->model->threads.at[index]->selected;
}

/* The selected threads' longest waits, in order. The caller frees them. */
static wait_vec longest_waits(const struct timeline *timeline, size_t count)
{
	wait_vec waits = { 0 };
	u64 least_ns = 0;

	for (size_t index = 0; index < timeline->threads.tracks.len; index++) {
		const struct track *track = &timeline->threads.tracks.at[index];

		for (size_t i = 0; i < track->spans.len && is_selected(timeline, index); i++) {
			struct wait_spans wait = { track, .first = i };

			for (; i < track->spans.len && state_is_runnable(track->spans.at[i].state);
			     i++)
				wait.length_ns += track_span_ns(track, i);
			wait.end = i;
			if (wait.length_ns > least_ns)
				vec_push(&waits, wait);
			if (waits.len == 4 * count)
				least_ns = keep_longest(&waits, count);
		}
	}
	keep_longest(&waits, count);
	return waits;
}

static void spare_waits(struct timeline *timeline, size_t budget)
{
	AUTO_VEC wait_vec waits =
		longest_waits(timeline, min_u64(TIMELINE_SPARED_WAITS, budget + 1));

	vec_each(wait, &waits)
		for (size_t i = wait->first; i < wait->end; i++)
			wait->track->spans.at[i].spared = true;
}

/* Spares what `cpus` did during one piece of a wait, if `*budget` has that many spans left. */
static void spare_piece(const struct tracks *cpus, const struct track *thread, size_t index,
			size_t *budget)
{
	const struct track *cpu = tracks_at(cpus, thread->spans.at[index].cpu);
	size_t first = track_find(cpu, thread->spans.at[index].start_ns);
	size_t last = track_find(cpu, track_span_end(thread, index) - 1);

	if (last - first >= *budget)
		return;
	*budget -= last - first + 1;
	for (size_t i = first; i <= last && i < cpu->spans.len; i++)
		cpu->spans.at[i].spared = true;
}

/* Spares the holders or the interrupts of the CPUs during the longest waits. */
static void spare_holders(struct timeline *timeline, const struct tracks *cpus, size_t budget)
{
	AUTO_VEC wait_vec waits = longest_waits(timeline, TIMELINE_EXPLAINED_WAITS);

	vec_each(wait, &waits)
		for (size_t i = wait->first; i < wait->end; i++)
			spare_piece(cpus, wait->track, i, &budget);
}

static void choose_spared(struct timeline *timeline, struct tracks *tracks, size_t budget)
{
	vec_each(track, &tracks->tracks)
		vec_each(span, &track->spans)
			span->spared = false;
	if (tracks == &timeline->threads)
		spare_waits(timeline, budget);
	else
		spare_holders(timeline, tracks, budget);
}

/* Unselected threads lose their detail first, but keep their totals: a rename may select them. */
static void collapse_unselected(const struct timeline *timeline, struct tracks *tracks)
{
	for (size_t index = 0; index < tracks->tracks.len; index++)
		if (!is_selected(timeline, index))
			track_coarsen(&tracks->tracks.at[index], NEVER);
	detail_weigh(tracks);
}

void detail_reduce(struct timeline *timeline, struct tracks *tracks, size_t max_weight)
{
	u64 grain_ns = max_u64(tracks->grain_ns, FIRST_GRAIN_NS);

	if (tracks->weight <= max_weight)
		return;
	choose_spared(timeline, tracks, max_weight / 16);
	if (tracks == &timeline->threads)
		collapse_unselected(timeline, tracks);
	for (; tracks->weight > max_weight; grain_ns *= 2) {
		size_t before = tracks->weight;

		vec_each(track, &tracks->tracks)
			track_coarsen(track, grain_ns);
		detail_weigh(tracks);
		if (tracks->weight < before)
			tracks->grain_ns = grain_ns;
		if (grain_ns > model_window_ns(timeline->model) || grain_ns > NEVER / 2)
			break;
	}
}

/* The times at which any traced thread waited for one CPU. */
struct cpu_waits {
	VEC(struct window) waited; /* by the span of its track in which the waits began */
	size_t hint;
};

/* The union of two windows if they meet, or else the one that ends later. */
static struct window join(struct window a, struct window b)
{
	struct window later = a.to_ns > b.to_ns ? a : b;

	if (a.to_ns && b.to_ns && a.from_ns <= b.to_ns && b.from_ns <= a.to_ns)
		later.from_ns = min_u64(a.from_ns, b.from_ns);
	return later;
}

static void note_wait(struct cpu_waits *queue, const struct track *cpu, struct window wait)
{
	queue->hint = track_find_near(cpu, wait.from_ns, queue->hint);

	struct window *waited = vec_slot(&queue->waited, queue->hint);

	*waited = join(*waited, wait);
}

static void split_untraced(struct track *cpu, const struct cpu_waits *queue)
{
	struct track split = { 0 };
	struct window waited = { 0 };

	for (size_t i = 0; i < cpu->spans.len; i++) {
		struct track_span span = cpu->spans.at[i], held = span;
		u64 end_ns = track_span_end(cpu, i);

		if (i < queue->waited.len)
			waited = join(waited, queue->waited.at[i]);
		if (span.state == USE_UNTRACED && span.reason != USE_UNKNOWN &&
		    waited.to_ns > span.start_ns) {
			held.start_ns = max_u64(waited.from_ns, span.start_ns);
			held.state = span.reason;
			track_add(&split, span, held.start_ns);
			span.start_ns = min_u64(waited.to_ns, end_ns);
			track_add(&split, held, span.start_ns);
		}
		track_add(&split, span, end_ns);
	}
	vec_free(&cpu->spans);
	cpu->spans = split.spans;
}

void detail_reveal_cpu_owners(struct timeline *timeline)
{
	size_t cpus = timeline->cpus.tracks.len;
	AUTO_FREE struct cpu_waits *queues = xcalloc(cpus + 1, sizeof(*queues));

	vec_each(track, &timeline->threads.tracks)
		for (size_t i = 0; i < track->spans.len; i++) {
			const struct track_span *span = &track->spans.at[i];
			struct window wait = { span->start_ns, track_span_end(track, i) };

			if (state_is_runnable(span->state) && span->state != STATE_THROTTLED &&
			    span->cpu < cpus)
				note_wait(&queues[span->cpu], &timeline->cpus.tracks.at[span->cpu],
					  wait);
		}
	for (size_t cpu = 0; cpu < cpus; cpu++) {
		split_untraced(&timeline->cpus.tracks.at[cpu], &queues[cpu]);
		vec_free(&queues[cpu].waited);
	}
}
