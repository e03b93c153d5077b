/* Turns babeltrace's messages into tracepoints. */
#pragma once

#include <babeltrace2/babeltrace.h>

#include "base/map.h"
#include "import/trace.h"

/* A zeroed one, with `reader` set, is ready. */
struct ctf_events {
	struct trace_reader *reader; /* whose `info` and `hints` are filled in */
	struct trace *trace;
	struct map classes; /* by address */
	struct map streams;
	bool described;
	bool lttng;
	u64 user_losses;
};

/* Returns the time of an event, and 0 for other messages. */
u64 ctf_events_add(struct ctf_events *events, const bt_message *message);
void ctf_events_free(struct ctf_events *events);
