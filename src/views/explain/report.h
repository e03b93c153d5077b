/* Tells an explanation as text, JSON or CSV. */
#pragma once

#include "output/explain.h"
#include "views/explain/explanation.h"

struct explain_layout {
	size_t top;	    /* subjects in text; 0 for all */
	bool only_weighty;  /* leave out those that matter little, even if there is room */
	size_t told_stalls; /* stalls told in full; any others get only a length and a time */
};

void explain_print_text(const struct output *out, struct explanation *explanation,
			const struct explain_layout *layout);
/* These two need subjects that are rows of `stat`: not BY_AUTO. */
void explain_print_json(const struct output *out, struct explanation *explanation);
void explain_print_csv(const struct output *out, struct explanation *explanation);

void say_bottleneck(strbuf *text, const struct explanation *explanation);
