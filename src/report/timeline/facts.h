/* All that the page shows apart from its lanes: `stat --json`, and the names that lanes refer to.
 */
#pragma once

#include "analysis/summary.h"
#include "analysis/timeline.h"

/* A JSON object, as page/types.js describes it. The caller frees it. */
char *facts_json(const struct timeline *timeline, const struct summary *summary, u64 max_bytes);
