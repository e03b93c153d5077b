/* How long single waits, slices or blocks were, per thread or group, and which were the longest. */
#pragma once

#include "analysis/distribution.h"
#include "analysis/summary.h"

enum measure { MEASURE_WAIT, MEASURE_SLICE, MEASURE_BLOCKED };

/* One wait for a CPU, one slice or one block. */
struct stretch {
	const struct thread *thread;
	u64 start_ns;
	u64 length_ns;
	enum state state; /* of its longest part */
	u16 cpu;
	u8 reason;
	bool cut; /* the window or the trace holds only this much of it */
};

typedef VEC(struct stretch) stretch_vec;

struct latency_row {
	struct summary_row group; /* a borrowed copy; first, so that its columns fit this row */
	struct distribution lengths;
};

struct latency_result {
	enum measure measure;
	struct summary *summary;
	VEC(struct latency_row) rows; /* those of `summary`, in its order */
	struct distribution all;
	stretch_vec longest; /* longest first */
	u64 cut;	     /* how many stretches were */
};

/* Watches `model`, keeping the `longest` longest stretches. Free it after the last event. */
struct latency *latency_new(struct model *model, enum measure measure, size_t longest);
void latency_free(struct latency *latency);

/* After model_finish. `by` and `rows` are as for summary_group. */
struct latency_result latency_result_of(struct latency *latency, enum group_by by, size_t rows);
void latency_result_free(struct latency_result *result);
