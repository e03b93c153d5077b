/* The analyses that explain a thread's waits and blocks, observing one model. */
#pragma once

#include "analysis/blame.h"
#include "analysis/critical_path.h"
#include "analysis/samples.h"

struct evidence {
	struct model *model;
	struct blame *blame;
	struct locks *locks;
	struct blocks *blocks;
	struct paths *paths;
	struct stalls *stalls;	    /* NULL unless some were asked for */
	struct sample_log *samples; /* NULL unless they were asked for */
	u16 idle_cpu;		    /* where the search for an idle CPU starts */
};

struct evidence_request {
	size_t history_bytes; /* for following wakeups back; with 0 there is only blame */
	/* The worst waits and blocks to keep of each thread; with 0, no owners are added up either.
	 */
	size_t stalls;
	u64 samples_ns; /* how long to keep on-CPU samples; NEVER for all, 0 for none */
};

#define USUAL_EVIDENCE \
	((struct evidence_request){ .history_bytes = 32 << 20, .stalls = 3, .samples_ns = NEVER })

/* Ask the source for WANT_CAUSES. The model must get no events after evidence_free. */
struct evidence *evidence_new(struct model *model, struct evidence_request request);
/* Call it before reading blame's totals or the stalls. */
void evidence_settle(struct evidence *evidence);
void evidence_free(struct evidence *evidence);
