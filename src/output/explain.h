/* Tells an explanation, or one stall, as text, JSON or CSV. */
#pragma once

#include "analysis/explanation.h"
#include "output/table.h"

struct explain_layout {
	size_t top;	    /* subjects in text; 0 for all */
	bool only_weighty;  /* leave out those that matter little, even if there is room */
	size_t told_stalls; /* stalls told in full; any others get only a length and a time */
};

void explain_print_text(const struct output *out, const struct explanation *explanation,
			const struct explain_layout *layout);
/* These two need subjects that are rows of `stat`: not BY_AUTO. */
void explain_print_json(const struct output *out, const struct explanation *explanation);
void explain_print_csv(const struct output *out, const struct explanation *explanation);

/* A stall that stands alone, after the time at which it began. */
void stall_print(const struct output *out, const struct model *model, const struct stall *stall,
		 const char *moment);
void stall_add_json(struct json_object *object, const struct model *model,
		    const struct stall *stall);
