/* Merges a log of spans (--spans) into a file's events, as markers in place of its own. */
#pragma once

#include "model/model.h"

struct span_join;

/* `*out` needs closing even after an error. */
MUST_USE struct error *span_join_open(const char *path, struct model *model,
				      struct span_join **out);
void span_join_close(struct span_join *join);

/* Takes the source's events, and passes them on to the model. NULL gives NULL. */
struct sink *span_join_sink(struct span_join *join);
/* Before model_finish. If no span could be joined, the error names the likely cause. */
MUST_USE struct error *span_join_finish(struct span_join *join);
