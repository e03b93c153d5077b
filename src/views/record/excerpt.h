/*
 * Cuts a trace down to a model's filter and window. What comes out is what a live source with that
 * filter would have sent: threads join once they are selected, and the rest are bystanders.
 */
#pragma once

#include "model/model.h"

struct excerpt {
	struct sink sink; /* takes the whole trace, and feeds it to the model too */
	struct sink *out; /* gets the excerpt; set it before the first event */
	/* Describes the excerpt. It borrows from the model's. */
	struct source_info info;
};

struct excerpt *excerpt_new(struct model *model);
/* Closes the excerpt's window. Call it after the last event, before model_finish. */
MUST_USE struct error *excerpt_finish(struct excerpt *excerpt);
void excerpt_free(struct excerpt *excerpt);
