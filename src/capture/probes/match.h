/* Decides what a probe point means for a span that was asked for, and whether that is safe. */
#pragma once

#include "stream/span_spec.h"
#include "sym/probe_points.h"

enum probe_action {
	PROBE_ENDS = BIT(0),
	PROBE_BEGINS = BIT(1), /* with PROBE_ENDS: the end comes first */
	PROBE_MARKS_INSTANT = BIT(2),
	PROBE_ENDS_ON_RETURN = BIT(3),
};

/* The actions of `point` for `spec`. If there are any, the caller frees `*name`, the span's. */
u32 probe_match(const struct span_spec *spec, const struct probe_point *point, char **name);
/* The same for a mark of schedwhy.h, whatever its name. */
u32 probe_match_mark(const struct probe_point *point, char **name);

/*
 * Refuses a return probe that could change what the program does. `stack_uses` are those of the
 * function's file and, for a library, of the program that loaded it.
 */
MUST_USE struct error *probe_check_return(const struct span_spec *spec, u32 stack_uses,
					  bool in_library);
