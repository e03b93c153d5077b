#include "views/latency/collect.h"

struct thread_lengths {
	struct distribution lengths;
	/* Kept per thread, since a rename or an exec can still change which threads are selected.
	 */
	stretch_vec longest;
	u64 floor_ns; /* nothing this short can be among the longest */
	u64 cut;
};

struct latency {
	struct observer observer;
	const struct model *model;
	enum measure measure;
	size_t keep;
	VEC(struct thread_lengths) threads; /* by thread index */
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

static void add(struct observer *self, struct stretch stretch)
{
	struct latency *latency = container_of(self, struct latency, observer);
	const struct thread *thread = stretch.thread;
	struct thread_lengths *samples = vec_slot(&latency->threads, thread->index);

	stretch.cut |= stretch.start_ns == latency->model->window.from_ns ||
		       (stretch.start_ns == thread->begin_ns && !thread->born);
	distribution_add(&samples->lengths, stretch.length_ns);
	samples->cut += stretch.cut && stretch.length_ns;
	if (!latency->keep || stretch.length_ns <= samples->floor_ns)
		return;
	vec_push(&samples->longest, stretch);
	if (samples->longest.len >= 2 * latency->keep) {
		keep_longest(&samples->longest, latency->keep);
		samples->floor_ns = samples->longest.at[latency->keep - 1].length_ns;
	}
}

static void on_wait(struct observer *self, struct thread *thread, const struct wait *wait)
{
	u64 length_ns = wait->end_ns - wait->start_ns;

	add(self,
	    (struct stretch){ thread, wait->start_ns, length_ns,
			      wait->throttled_ns > length_ns / 2 ? STATE_THROTTLED : wait->state,
			      wait->cpu, .cut = wait->open });
}

static void on_block(struct observer *self, struct thread *thread, const struct block *block)
{
	add(self, (struct stretch){ thread, block->start_ns, block->end_ns - block->start_ns,
				    block->state, thread->cpu, block->reason, block->open });
}

static void on_span(struct observer *self, struct thread *thread, const struct thread_span *span)
{
	if (span->state == STATE_RUNNING)
		add(self, (struct stretch){ thread, span->start_ns, span->end_ns - span->start_ns,
					    STATE_RUNNING, span->cpu, .cut = span->cut });
}

/* A slice that is too short for the clock had no span, but counts all the same. */
static void on_slice(struct observer *self, struct thread *thread, const struct slice *slice)
{
	if (!slice->run_ns)
		add(self, (struct stretch){ thread, slice->time_ns, 0, STATE_RUNNING, slice->cpu });
}

struct latency *latency_new(struct model *model, enum measure measure, size_t longest)
{
	static const struct observer observers[] = {
		[MEASURE_WAIT] = { .wait = on_wait },
		[MEASURE_SLICE] = { .span = on_span, .slice = on_slice },
		[MEASURE_BLOCKED] = { .block = on_block },
	};
	struct latency *latency = NEW(struct latency);

	*latency = (struct latency){
		.observer = observers[measure],
		.model = model,
		.measure = measure,
		.keep = min_u64(longest, ~0U / 2),
	};
	model_observe(model, &latency->observer);
	return latency;
}

void latency_free(struct latency *latency)
{
	vec_each(samples, &latency->threads) {
		distribution_free(&samples->lengths);
		vec_free(&samples->longest);
	}
	vec_free(&latency->threads);
	free(latency);
}

static void add_samples(struct latency_result *result, struct latency_row *row,
			const struct thread_lengths *samples)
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
		struct thread_lengths *samples = vec_slot(&latency->threads, member->thread->index);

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
