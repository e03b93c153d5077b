/* All that the page shows apart from its tracks: `stat --json`, and the names that tracks refer to.
 */
#pragma once

#include "analysis/summary.h"
#include "views/timeline/timeline.h"

/* A JSON object, as page/types.js describes it. The caller frees it. */
char *facts_json(const struct timeline *timeline, const struct summary *summary, u64 max_bytes);
