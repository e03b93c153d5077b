/* Turns tracepoints, in time order, into events. */
#pragma once

#include "import/survey.h"
#include "import/tasks.h"

/* What a CPU is in the middle of. */
struct cpu_context {
	u32 current; /* TID_NONE if unknown */
	u16 irq;     /* IRQ_NONE outside a handler */
	u16 softirq;
	u8 timer; /* the enum context of a timer's handler that is running, or 0 */
	bool switched;
};

struct translator {
	struct survey *survey;
	struct tasks tasks;
	VEC(struct cpu_context) cpus;
	struct cpu_context nowhere; /* for tracepoints without a CPU */
	u32 ignored;		    /* a bit for each kind that came but was not used */
};

void translator_free(struct translator *translator);
/* These append to `tasks.events`. */
void translate(struct translator *translator, const struct tracepoint *tp);
void translate_end(struct translator *translator, u64 time_ns);
