/* Spans for a program that marks none: each burst of work, from one idle wait to the next. */
#pragma once

#include "views/requests/slowest.h"

/* Observes the model of `slowest`, which gets each finished burst and outlives it. */
struct burst_finder *bursts_new(struct slowest *slowest);
void bursts_free(struct burst_finder *finder);

/* As segment_blame, for all open bursts. */
void bursts_blame(struct burst_finder *finder, u64 until_ns);
/* Takes no more records. */
void bursts_stop(struct burst_finder *finder);
/* After model_finish: appends a kind for each name of threads, which stays its own; adds notes. */
void bursts_finish(struct burst_finder *finder, span_kinds *kinds);
