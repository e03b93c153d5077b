/* Writes the model's records as a Perfetto trace, as it goes and in full detail. */
#pragma once

#include "analysis/spans.h"

/* Observes `model`. */
struct perfetto *perfetto_new(struct model *model, const span_specs *specs, FILE *file);
/* Call it after model_finish. Writes the rest, and frees the exporter. */
void perfetto_finish(struct perfetto *perfetto);
