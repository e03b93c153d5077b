/* Pairs the application's markers into spans, on the selected threads. */
#pragma once

#include "model/model.h"
#include "stream/span_spec.h"

/* Beyond this many open spans on one thread, the oldest is taken never to end. */
enum { MAX_SPAN_DEPTH = 128 };

/* All spans of one name. The counts are of the window. */
struct span_name {
	char *text; /* clean */
	u32 index;  /* dense, in order of appearance */
	u64 finished;
	u64 unfinished; /* began, but did not end before the window, the thread or a loss did */
	u64 unmatched;	/* ended, with no beginning in the window */
	u64 instants;
};

struct app_span {
	struct thread *thread;
	struct span_name *name;
	u64 start_ns; /* both are clipped to the window, and equal for an instant */
	u64 end_ns;
	u32 depth;  /* how many spans were open on the thread as it began */
	bool whole; /* otherwise it is unfinished or unmatched, and its length is only a lower bound
		     */
	void *data; /* the subscriber's own, from `began` to `ended` */
	u64 serial; /* the same in `began` and `ended`, and in no other span */
};

/* Embed it; any may be NULL. Each is called at the marker's time, and inner spans end first. */
struct span_subscriber {
	void (*began)(struct span_subscriber *self, struct app_span *span);
	/* Once for each `began`. An end whose beginning was never seen is only counted. */
	void (*ended)(struct span_subscriber *self, struct app_span *span);
	void (*instant)(struct span_subscriber *self, const struct app_span *instant);
};

typedef VEC(struct span_name *) span_names;

/*
 * `specs` choose among the spans, and pair the instants that other tracers' probes give. NULL or
 * none chooses everything. They and `subscriber` outlive the collector.
 */
struct span_collector *span_collector_new(struct model *model, const span_specs *specs,
					  struct span_subscriber *subscriber);
void span_collector_free(struct span_collector *collector);
/* After model_finish: ends the spans that are still open. */
void span_collector_finish(struct span_collector *collector);
const span_names *span_collector_names(const struct span_collector *collector);
/* How many of the finished spans lay inside another finished one. */
u64 span_collector_nested(const struct span_collector *collector);
/* Whether markers were dropped, or may have been. */
bool span_collector_has_lost(const struct span_collector *collector);
