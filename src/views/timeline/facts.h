/* What the page shows at any level of detail: its heading, findings, threads and histogram. */
#pragma once

#include "analysis/summary.h"
#include "views/timeline/timeline.h"

/* A JSON object, as page/types.js describes it. The caller frees it. */
char *facts_json(const struct timeline *timeline, const struct summary *summary, u64 max_bytes);
