/* Records of perf events, kept for the worker. A zeroed batch is empty. */
#pragma once

#include "capture/stacks/mappings.h"
#include "sym/perf_sample.h"

/* What the samples among them must hold. */
#define WORKER_SAMPLE_TYPE                                                                    \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | \
	 PERF_SAMPLE_STACK_USER)

struct record_batch {
	u64_vec words;
	VEC(struct batched_sample {
		u64 time_ns; /* by the records' clock */
		size_t at;   /* in `words` */
		u32 site;
	})
	samples;
};

void record_batch_add(struct record_batch *batch, const struct perf_event_header *record, u32 site);
/* Appends all of `from` to `batch`, and returns how many bytes that then holds. */
size_t record_batch_move(struct record_batch *batch, struct record_batch *from);
/* Gives the mappings, forks and execs to `feed`, and puts the samples in time order. */
void record_batch_prepare(struct record_batch *batch, struct mapping_feed *feed);
struct named_stack record_batch_stack(const struct record_batch *batch,
				      const struct batched_sample *sample, struct symbols *symbols);
void record_batch_free(struct record_batch *batch);
