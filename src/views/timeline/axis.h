/* The time axis of the terminal timeline. */
#pragma once

#include "output/output.h"

/* `columns` cells that start `indent` columns in, and cover `length_ns` from `from_ns`. */
struct axis {
	u64 from_ns;
	u64 length_ns;
	size_t columns;
	size_t indent;
};

/* Where a cell starts. */
u64 axis_time(const struct axis *axis, size_t column);
/* Two lines: round times since `origin_ns`, and a rule with their ticks, left without its end. */
void axis_print(const struct output *out, const struct axis *axis, u64 origin_ns,
		const char *title);
