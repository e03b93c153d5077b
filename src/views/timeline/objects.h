/* The list under the terminal timeline that says what the drawn blocks waited for. */
#pragma once

#include "analysis/summary.h"
#include "output/output.h"
#include "views/timeline/timeline.h"

/* Of each of the first `rows` threads, its longest block on an object, unless it was idle. */
void timeline_print_objects(const struct output *out, const struct timeline *timeline,
			    const struct summary *summary, size_t rows);
