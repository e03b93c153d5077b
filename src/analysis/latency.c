#include "analysis/latency.h"

struct tally {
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
	VEC(struct tally) tallies; /* by thread index */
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

static void close_stretch(const struct latency *latency, struct tally *tally)
{
	if (!tally->open.thread)
		return;
	distribution_add(&tally->lengths, tally->open.length_ns);
	tally->cut += tally->open.cut;
	if (latency->keep && tally->open.length_ns > tally->floor_ns) {
		vec_push(&tally->longest, tally->open);
		if (tally->longest.len >= 2 * latency->keep) {
			keep_longest(&tally->longest, latency->keep);
			tally->floor_ns = tally->longest.at[latency->keep - 1].length_ns;
		}
	}
	tally->open.thread = NULL;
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
	struct tally *tally = vec_slot(&latency->tallies, thread->index);
	u64 length_ns = span->end_ns - span->start_ns;

	if (!is_measured(latency->measure, span->state)) {
		close_stretch(latency, tally);
		return;
	}
	if (!tally->open.thread) {
		tally->open = (struct stretch){
			.thread = thread,
			.start_ns = span->start_ns,
			.cut = span->start_ns == latency->model->window.from_ns ||
			       (span->start_ns == thread->begin_ns && !thread->born),
		};
		tally->longest_part_ns = 0;
	}
	if (length_ns > tally->longest_part_ns) {
		tally->longest_part_ns = length_ns;
		tally->open.state = span->state;
		tally->open.reason = span->reason;
	}
	tally->open.length_ns += length_ns;
	tally->open.cpu = span->cpu;
	tally->open.cut |= span->cut;
}

/* A switch ends any stretch. One too short for the clock had no span, but counts all the same. */
static void at_switch(struct observer *self, const struct thread *thread, enum measure ended,
		      u64 length_ns)
{
	struct latency *latency = container_of(self, struct latency, observer);
	struct tally *tally = vec_slot(&latency->tallies, thread->index);

	if (!tally->open.thread && ended == latency->measure && !length_ns)
		distribution_add(&tally->lengths, 0);
	close_stretch(latency, tally);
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
	vec_each(tally, &latency->tallies) {
		distribution_free(&tally->lengths);
		vec_free(&tally->longest);
	}
	vec_free(&latency->tallies);
	free(latency);
}

static void add_tally(struct latency_result *result, struct latency_row *row,
		      const struct tally *tally)
{
	distribution_merge(&row->lengths, &tally->lengths);
	distribution_merge(&result->all, &tally->lengths);
	result->cut += tally->cut;
	for (size_t i = 0; i < tally->longest.len; i++)
		vec_push(&result->longest, tally->longest.at[i]);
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
		struct tally *tally = vec_slot(&latency->tallies, member->thread->index);

		close_stretch(latency, tally);
		add_tally(&result, &result.rows.at[*number], tally);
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
