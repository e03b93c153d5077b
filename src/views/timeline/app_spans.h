/* The application's own spans and instants, of which only the longest stay if they are many. */
#pragma once

#include "analysis/spans.h"

struct kept_span {
	u64 start_ns;
	u64 end_ns;
	const struct span_name *name;
	u32 thread; /* its index */
	bool whole;
};

/* Fields are for reading. */
struct app_spans {
	VEC(struct kept_span) kept; /* once finished: by thread and start, outer ones first */
	u64 dropped;
	u64 least_ns; /* those that were dropped were shorter than this */
	size_t most;
	struct span_collector *collector;
	struct span_subscriber subscriber;
};

/* `spans` must not move afterwards. */
void app_spans_init(struct app_spans *spans, struct model *model, const span_specs *specs,
		    size_t most);
/* Call it after model_finish. */
void app_spans_finish(struct app_spans *spans);
/* Drops the shortest until at most `most` are left. */
void app_spans_reduce(struct app_spans *spans, size_t most);
/* Once finished: a thread's spans. */
const struct kept_span *app_spans_of(const struct app_spans *spans, u32 thread, size_t *count);
void app_spans_free(struct app_spans *spans);
