#include "views/requests/slowest.h"

#include <string.h>

/* Most spans that enter the list soon leave it, so their paths are followed only now and then. */
enum { FOLLOW_EVERY = 1 << 17, STEPS_EACH_TIME = 1 << 18 };

static void slow_span_free(struct slow_span *span)
{
	segment_free(&span->segment);
	path_free(&span->path);
	sample_set_free(&span->samples);
}

void slowest_offer(struct slowest *slowest, const struct span_kind_totals *kind,
		   const struct thread *thread, u64 start_ns, const struct segment *segment)
{
	u64 length_ns = spending_total_ns(&segment->spent);
	size_t at = slowest->spans.len;

	while (at && slowest->spans.at[at - 1].length_ns < length_ns)
		at--;
	if (at == slowest->limit)
		return;
	if (slowest->spans.len == slowest->limit)
		slow_span_free(&slowest->spans.at[--slowest->spans.len]);
	vec_slot(&slowest->spans, slowest->spans.len);

	struct slow_span *span = &slowest->spans.at[at];

	memmove(span + 1, span, (slowest->spans.len - 1 - at) * sizeof(*span));
	*span = (struct slow_span){ kind, thread, start_ns, length_ns };
	segment_merge(&span->segment, segment);
}

void slowest_blame(struct slowest *slowest, u64 until_ns)
{
	vec_each(span, &slowest->spans)
		segment_blame(&span->segment, slowest->evidence->blame, span->thread, until_ns);
}

struct span_sampling {
	const struct sample_log *log;
	struct sample_set *into;
};

static void add_samples(void *context, const struct thread *thread, struct window part)
{
	const struct span_sampling *sampling = context;

	sample_set_add(sampling->into, sampling->log, thread, part.from_ns, part.to_ns);
}

/* The longest go first. A path that the steps did not suffice for is left empty. */
static void follow_paths(struct slowest *slowest, size_t steps)
{
	const struct paths *paths = slowest->evidence->paths;

	slowest->followed_at = paths_span_count(paths);
	vec_each(span, &slowest->spans) {
		struct window time = { span->start_ns, span->start_ns + span->length_ns };
		struct span_sampling sampling = { slowest->evidence->samples, &span->samples };

		if (span->followed)
			continue;
		span->followed = true;
		span->path = (struct path){ FOLLOW_CAUSES, &steps, add_samples, &sampling };
		if (!paths_follow(paths, span->thread, time, &span->path))
			path_free(&span->path);
		span->path.steps_left = span->path.context = NULL;
	}
}

void slowest_keep_up(struct slowest *slowest)
{
	if (paths_span_count(slowest->evidence->paths) - slowest->followed_at >= FOLLOW_EVERY)
		follow_paths(slowest, STEPS_EACH_TIME);
}

void slowest_finish(struct slowest *slowest)
{
	slowest_blame(slowest, NEVER);
	blame_settle(slowest->evidence->blame);
	follow_paths(slowest, 4 * (size_t)STEPS_EACH_TIME);
	vec_each(span, &slowest->spans) {
		waited_for_sort(&span->segment.spent.waited_for);
		breakdown_sort(&span->segment.behind);
	}
}

void slowest_free(struct slowest *slowest)
{
	vec_each(span, &slowest->spans)
		slow_span_free(span);
	vec_free(&slowest->spans);
}
