/* What stands out in a summary, in plain words with the evidence. */
#pragma once

#include "analysis/summary.h"

enum { MAX_FINDINGS = 3 };

struct finding {
	const char *kind; /* "cpu_shortage", "throttled", "iowait", "migrations", "steal" */
	char *text;	  /* clean text */
	u64 time_ns;	  /* the time that it accounts for; findings are ranked by it */
};

struct findings {
	struct finding at[MAX_FINDINGS];
	size_t len;
};

/* `threads` has one row per thread. */
struct findings findings_of(const struct summary *threads);
void findings_free(struct findings *findings);
