/* What a recording that starts in the middle of a trace must begin with, to stand alone. */
#pragma once

#include "model/model.h"

/*
 * Delivers, at `then`'s time, the names, attributes and states of its threads. Cgroups and
 * the names of interrupts come from `now`, a model that has seen the whole trace.
 */
MUST_USE struct error *prologue_write(const struct model *then, const struct model *now,
				      struct sink *sink);

/* A sink that adds the model's texts for the objects, stacks, markers and processes that pass. */
struct text_definer {
	struct sink sink;
	const struct model *model;
	struct sink *next;
	struct map defined; /* the caller frees it */
};

struct text_definer text_definer_over(const struct model *model, struct sink *next);
