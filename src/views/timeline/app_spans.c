#include "views/timeline/app_spans.h"

static u64 length_of(const struct kept_span *span)
{
	return span->end_ns - span->start_ns;
}

static int longer_first(const void *a, const void *b)
{
	return COMPARE(length_of(b), length_of(a));
}

static int in_drawing_order(const void *left, const void *right)
{
	const struct kept_span *a = left, *b = right;

	return COMPARE(a->thread, b->thread)	 ?:
	       COMPARE(a->start_ns, b->start_ns) ?:
						   longer_first(a, b);
}

void app_spans_reduce(struct app_spans *spans, size_t most)
{
	if (spans->kept.len > most) {
		vec_sort(&spans->kept, longer_first);
		spans->least_ns = max_u64(spans->least_ns, length_of(&spans->kept.at[most]) + 1);
		spans->dropped += spans->kept.len - most;
		spans->kept.len = most;
	}
	vec_sort(&spans->kept, in_drawing_order);
}

static void keep(struct span_subscriber *self, const struct app_span *span)
{
	struct app_spans *spans = container_of(self, struct app_spans, subscriber);

	if (span->end_ns - span->start_ns < spans->least_ns) {
		spans->dropped++;
		return;
	}
	vec_push(&spans->kept, (struct kept_span){ span->start_ns, span->end_ns, span->name,
						   span->thread->index, span->whole });
	if (spans->kept.len > spans->most)
		app_spans_reduce(spans, spans->most / 2);
}

static void on_ended(struct span_subscriber *self, struct app_span *span)
{
	keep(self, span);
}

void app_spans_init(struct app_spans *spans, struct model *model, const span_specs *specs,
		    size_t most)
{
	*spans = (struct app_spans){ .most = most,
				     .subscriber = { .ended = on_ended, .instant = keep } };
	spans->collector = span_collector_new(model, specs, &spans->subscriber);
}

void app_spans_finish(struct app_spans *spans)
{
	span_collector_finish(spans->collector);
	app_spans_reduce(spans, spans->most);
}

static size_t first_of(const struct app_spans *spans, u64 thread)
{
	size_t low = 0;

	for (size_t high = spans->kept.len; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (spans->kept.at[middle].thread < thread)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct kept_span *app_spans_of(const struct app_spans *spans, u32 thread, size_t *count)
{
	size_t first = first_of(spans, thread);

	*count = first_of(spans, thread + 1ULL) - first;
	return *count ? &spans->kept.at[first] : NULL;
}

void app_spans_free(struct app_spans *spans)
{
	span_collector_free(spans->collector);
	vec_free(&spans->kept);
}
