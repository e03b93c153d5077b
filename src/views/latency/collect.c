#include "views/latency/collect.h"

struct samples {
	struct distribution lengths;
	/* Kept per thread, since a rename or an exec can still change which threads are selected.
	 */
	stretch_vec longest;
	u64 floor_ns; /* nothing this short can be among the longest */
	u64 cut;
	struct stretch open; /* its thread is NULL if there is none */
	u64 longest_part_ns;
};

struct latency {
	struct observer observer;
	const struct model *model;
	enum measure measure;
	size_t keep;
	VEC(struct samples) breakdowns; /* by thread index */
};

static int longer_first(const void *left, const void *right)
{
	const struct stretch *a = left, *b = right;

	if (a->length_ns != b->length_ns)
		return COMPARE(b->length_ns, a->length_ns);
	return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
					  : COMPARE(a->thread->tid, b->thread->tid);
}

static void keep_longest(stretch_vec *stretches, size_t keep)
{
	vec_sort(stretches, longer_first);
	stretches->len = min_u64(stretches->len, keep);
}

static void close_stretch(const struct latency *latency, struct samples *samples)
{
	if (!samples->open.thread)
		return;
	distribution_add(&samples->lengths, samples->open.length_ns);
	samples->cut += samples->open.cut;
	if (latency->keep && samples->open.length_ns > samples->floor_ns) {
		vec_push(&samples->longest, samples->open);
		if (samples->longest.len >= 2 * latency->keep) {
			keep_longest(&samples->longest, latency->keep);
			samples->floor_ns = samples->longest.at[latency->keep - 1].length_ns;
		}
	}
	samples->open.thread = NULL;
}

static bool is_measured(enum measure measure, enum state state)
{
	if (measure == MEASURE_WAIT)
		return state_is_runnable(state);
	return measure == MEASURE_SLICE ? state == STATE_RUNNING : state_is_blocked(state);
}

/* A stretch can come in several spans: throttled and then queued, or mended and then seen. */
static void on_span(struct observer *self, struct thread *thread, const struct thread_span *span)
{
	struct latency *latency = container_of(self, struct latency, observer);
	struct samples *samples = vec_slot(&latency->breakdowns, thread->index);
	u64 length_ns = span->end_ns - span->start_ns;

	if (!is_measured(latency->measure, span->state)) {
		close_stretch(latency, samples);
		return;
	}
	if (!samples->open.thread) {
		samples->open = (struct stretch){
			.thread = thread,
			.start_ns = span->start_ns,
			.cut = span->start_ns == latency->model->window.from_ns ||
			       (span->start_ns == thread->begin_ns && !thread->born),
		};
		samples->longest_part_ns = 0;
	}
	if (length_ns > samples->longest_part_ns) {
		samples->longest_part_ns = length_ns;
		samples->open.state = span->state;
		samples->open.reason = span->reason;
	}
	samples->open.length_ns += length_ns;
	samples->open.cpu = span->cpu;
	samples->open.cut |= span->cut;
}

/* A switch ends any stretch. One too short for the clock had no span, but counts all the same. */
static void at_switch(struct observer *self, const struct thread *thread, enum measure ended,
		      u64 length_ns)
{
	struct latency *latency = container_of(self, struct latency, observer);
	struct samples *samples = vec_slot(&latency->breakdowns, thread->index);

	if (!samples->open.thread && ended == latency->measure && !length_ns)
		distribution_add(&samples->lengths, 0);
	close_stretch(latency, samples);
}

static void on_arrival(struct observer *self, struct thread *thread, const struct arrival *arrival)
{
	at_switch(self, thread, MEASURE_WAIT, arrival->delay_ns);
}

static void on_slice(struct observer *self, struct thread *thread, const struct slice *slice)
{
	at_switch(self, thread, MEASURE_SLICE, slice->run_ns);
}

struct latency *latency_new(struct model *model, enum measure measure, size_t longest)
{
	struct latency *latency = NEW(struct latency);

	*latency = (struct latency){
		.observer = { .span = on_span, .arrival = on_arrival, .slice = on_slice },
		.model = model,
		.measure = measure,
		.keep = min_u64(longest, ~0U / 2),
	};
	model_observe(model, &latency->observer);
	return latency;
}

void latency_free(struct latency *latency)
{
	vec_each(samples, &latency->breakdowns) {
		distribution_free(&samples->lengths);
		vec_free(&samples->longest);
	}
	vec_free(&latency->breakdowns);
	free(latency);
}

static void add_samples(struct latency_result *result, struct latency_row *row,
			const struct samples *samples)
{
	distribution_merge(&row->lengths, &samples->lengths);
	distribution_merge(&result->all, &samples->lengths);
	result->cut += samples->cut;
	for (size_t i = 0; i < samples->longest.len; i++)
		vec_push(&result->longest, samples->longest.at[i]);
}

struct latency_result latency_result_of(struct latency *latency, enum group_by by, size_t rows)
{
	AUTO_SUMMARY struct summary *threads = summary_of_threads(latency->model);
	struct latency_result result = { latency->measure, summary_group(threads, by, rows) };
	AUTO_MAP struct map row_numbers = { 0 };

	vec_each(group, &result.summary->rows) {
		struct group_key key = group_key_of(group->thread, result.summary->by);

		*(size_t *)map_slot_key(&row_numbers, &key, sizeof(key), sizeof(size_t)) =
			result.rows.len;
		vec_push(&result.rows, (struct latency_row){ .group = *group });
	}
	vec_each(member, &threads->rows) {
		struct group_key key = group_key_of(member->thread, result.summary->by);
		const size_t *number = map_find_key(&row_numbers, &key, sizeof(key));
		struct samples *samples = vec_slot(&latency->breakdowns, member->thread->index);

		close_stretch(latency, samples);
		add_samples(&result, &result.rows.at[*number], samples);
	}
	keep_longest(&result.longest, latency->keep);
	return result;
}

void latency_result_free(struct latency_result *result)
{
	vec_each(row, &result->rows)
		distribution_free(&row->lengths);
	vec_free(&result->rows);
	distribution_free(&result->all);
	vec_free(&result->longest);
	summary_free(result->summary);
}
