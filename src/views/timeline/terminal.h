/* The timeline as rows of characters: threads by state, then CPUs by who ran. */
#pragma once

#include "analysis/summary.h"
#include "output/output.h"
#include "views/timeline/timeline.h"

/* Shows the first `top` threads of the summary, or all for 0. */
void timeline_print_text(const struct output *out, const struct timeline *timeline,
			 const struct summary *summary, size_t top);
