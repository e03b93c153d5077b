/* trace.c takes what a reader adds, and trace_source.c delivers it. */
#pragma once

#include "base/relay.h"
#include "import/queue.h"
#include "import/translate.h"

#define MAX_STACK_BYTES (256U << 20)

struct pending_text {
	enum text_kind kind;
	u64 id;
	char *string;
};

typedef VEC(struct pending_text) text_vec;

struct trace_batch {
	text_vec texts;
	tracepoint_vec sorted;
	u64 bytes_read;
	u64 bytes_total;
	bool last;
};

struct trace {
	/* Reading and sorting, which may have a thread of their own once the survey is taken. */
	struct trace_reader *reader;
	struct queue queue;
	text_vec texts;
	struct map stacks; /* frames to id */
	size_t stack_bytes;
	byte_vec named_irqs;
	struct marker_table markers;
	size_t defined_markers;
	size_t most_waiting;
	bool surveyed_batch; /* the first batch holds the surveyed tracepoints */
	u64 damaged;
	bool has_switches;
	size_t least_batch; /* large with a thread, to save wakeups; 1 without, for pipes */

	/* Translating. */
	struct source source;
	struct relay *relay;
	struct trace_batch batches[RELAY_BATCHES];
	struct survey survey;
	struct translator translator;
	tracepoint_vec deferred; /* these wait for the next batch */
	u64 now_ns;
};

/* Adds the closing notes on what was left out, moved or found missing. */
void trace_note_anomalies(struct trace *trace);
