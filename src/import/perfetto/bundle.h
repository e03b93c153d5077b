/* Decodes Perfetto's bundles, each of which holds some ftrace events of one CPU. */
#pragma once

#include "import/perfetto/wire.h"
#include "import/trace.h"

/* A compact switch names only the next task, so the previous one is remembered. */
struct bundle_cpu {
	u64 last_ns;
	u32 tid;
	s32 prio;
	char comm[COMM_SIZE];
	bool knows_task;
};

/* A zeroed one is ready. */
struct bundles {
	VEC(struct bundle_cpu) cpus;
	tracepoint_vec events;	  /* of the bundle at hand */
	VEC(struct cursor) names; /* its table of thread names */
	bool other_clock;	  /* the times are not those of CLOCK_BOOTTIME */
};

void bundles_free(struct bundles *bundles);
/* `after_gap` says that the recorder dropped packets before this one. */
void bundles_read(struct bundles *bundles, struct trace *trace, struct cursor bundle,
		  bool after_gap);
