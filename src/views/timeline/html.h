/* The timeline as one HTML file that needs nothing else. */
#pragma once

#include "analysis/summary.h"
#include "output/output.h"
#include "views/timeline/timeline.h"

/* How many spans are worth collecting for a page of that size. */
size_t timeline_html_capacity(u64 max_bytes);

/*
 * Reduces the timeline's detail until the page is under `max_bytes`, which only the totals and
 * names of very many threads can prevent. Returns the page's size.
 */
u64 timeline_write_html(const struct output *out, struct timeline *timeline,
			const struct summary *summary, u64 max_bytes);
