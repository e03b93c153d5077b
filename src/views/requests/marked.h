/* Divides the time of the application's own spans into states. */
#pragma once

#include "analysis/spans.h"
#include "views/requests/slowest.h"

/* Observes the model of `slowest`, which gets each finished span. Both arguments outlive it. */
struct marked_spans *marked_new(const span_specs *specs, struct slowest *slowest);
void marked_free(struct marked_spans *marked);

/* As segment_blame, for all open spans. */
void marked_blame(struct marked_spans *marked, u64 until_ns);
bool marked_has_spans(const struct marked_spans *marked);
const struct span_collector *marked_collector(const struct marked_spans *marked);
/* After model_finish: appends each kind that was seen, which stays its own, and adds notes. */
void marked_finish(struct marked_spans *marked, span_kinds *kinds);
