/* Turns tracepoints, in time order, into events. */
#pragma once

#include "import/survey.h"
#include "import/tasks.h"

/* What a CPU is in the middle of. */
struct cpu_context {
	u32 current; /* TID_NONE if unknown */
	u32 previous;
	u32 seen; /* in a hole, the task that has been current since `hole_ns` */
	u64 switch_ns;
	u64 long_idle_end_ns;
	u64 hole_ns; /* when the last hole in its chain of switches ended */
	u16 irq;     /* IRQ_NONE outside a handler */
	u16 softirq;
	u8 timer; /* the enum context of a timer's handler that is running, or 0 */
	bool switched;
	bool in_hole;
};

struct translator {
	struct survey *survey;
	struct tasks tasks;
	VEC(struct cpu_context) cpus;
	struct cpu_context nowhere; /* for tracepoints without a CPU */
	u32 ignored;		    /* a bit for each kind that came but was not used */
	u64 lost_until_ns;
	u64 skewed;	     /* tracepoints that were translated before their time */
	u64 waits_for_idle;  /* long waits for a CPU that was idle */
	u64 abandoned_waits; /* waits for an idle CPU that were open at the end */
};

void translator_free(struct translator *translator);
/* These append to `tasks.events`. */
void translate(struct translator *translator, struct tracepoint *tp);
void translate_end(struct translator *translator, u64 time_ns);
