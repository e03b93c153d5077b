/* Tells from the holes in each CPU's chain of switches which threads a trace covers. */
#pragma once

#include "import/survey.h"

/* Sets the survey's `scope` and `named_tids`. */
void scope_find(struct survey *survey, const tracepoint_vec *sorted,
		const struct trace_hints *hints);
