/* --from and --to, either of which may be NULL. */
#pragma once

#include "model/model.h"

/* Whatever is wrong with them for any trace. */
MUST_USE struct error *clip_check(const char *from, const char *to, bool has_input);
/* Sets the offsets of `filter`, before the model's first event. */
MUST_USE struct error *clip_resolve(struct model *model, const char *from, const char *to,
				    struct filter *filter);
/* After model_finish: says so if --from lay beyond the trace. */
void clip_note_empty(struct model *model, const char *from);
