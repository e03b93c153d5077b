/* What each thread and each CPU did at every moment of the window, in bounded memory. */
#pragma once

#include "analysis/distribution.h"
#include "views/timeline/app_spans.h"
#include "views/timeline/sites.h"
#include "views/timeline/track.h"

/*
 * However far detail is reduced, up to this many of the longest waits for a CPU stay whole, and for
 * the very longest the CPU's holders do too.
 */
enum { TIMELINE_SPARED_WAITS = 1000, TIMELINE_EXPLAINED_WAITS = 100 };

struct tracks {
	VEC(struct track) tracks; /* some may be empty */
	size_t weight;
	size_t reduce_at;
	u64 grain_ns; /* spans shorter than this may have been merged; 0 if none were */
};

/* Fields are for reading. */
struct timeline {
	const struct model *model;
	struct tracks threads; /* by the thread's index; once finished, only for selected ones */
	struct tracks cpus;    /* who held each CPU */
	struct tracks irqs;    /* the handlers on each CPU, with USE_IDLE between them */
	struct distribution delays; /* once finished: the selected threads' waits for a CPU */
	struct app_spans spans;
	struct wait_sites sites;
	struct evidence *evidence; /* for the diagnosis, locks' holders and samples */
	u32 sample_stride;	   /* the page holds each thread's every nth sample */
	size_t max_weight;
	struct observer observer;
	VEC(struct distribution) thread_delays; /* by thread index */
};

/*
 * Observes `model`. Each set of tracks is kept near or below `max_weight` spans. A page needs
 * `diagnose`, which also keeps what the findings rest on, and samples.
 */
struct timeline *timeline_new(struct model *model, const span_specs *specs, bool diagnose,
			      size_t max_weight);
/* Call it after model_finish. */
void timeline_finish(struct timeline *timeline);
/* Keeps about `share` of the detail. False if there was nothing left to drop. */
bool timeline_reduce(struct timeline *timeline, double share);
/* Spans shorter than this may have been merged; 0 if none were. */
u64 timeline_grain_ns(const struct timeline *timeline);
void timeline_free(struct timeline *timeline);

/* The track at `index`, which is empty if there is none. */
const struct track *tracks_at(const struct tracks *tracks, size_t index);
