/* On-CPU samples without BPF: the kernel writes each stack into the ring, among the switches. */
#pragma once

#include "capture/stacks/ids.h"

/* A zeroed one takes no samples, and passes events straight on. */
struct perf_profile {
	struct stack_ids *ids;
	struct sink sink;
	struct sink *next;
	VEC(struct event) held; /* until the stacks of the samples among them are known */
	bool without_kernel;
};

/* Makes `attr` take samples too, if this user may. */
MUST_USE struct error *perf_profile_open(struct perf_profile *profile,
					 const struct capture_request *request,
					 struct perf_event_attr *attr);
void perf_profile_close(struct perf_profile *profile);

/* The sink for the backend's events, which go on to `next`. */
struct sink *perf_profile_sink(struct perf_profile *profile, struct sink *next);
/* Passes on what can be, of the events up to `now_ns`. */
MUST_USE struct error *perf_profile_release(struct perf_profile *profile, u64 now_ns);
MUST_USE struct error *perf_profile_finish(struct perf_profile *profile);
