/* Prints a history row by row: the body of `timehist` and of `migrations`. */
#pragma once

#include "analysis/history.h"
#include "output/moment.h"
#include "output/output.h"

struct history_layout {
	u32 kinds; /* BIT(kind) for each that will come; moves alone get a table of their own */
	enum time_base time_base;
	bool next; /* these three are extra columns of text; JSON and CSV lack only the marker */
	bool prio;
	bool marker;
	u32_vec cpus; /* that the marker shows; empty for all. Borrowed */
	bool stacks;
	size_t max_frames; /* user frames of a stack in text; 0 for all */
};

/* Prints the header. The model's `info` must be complete. */
struct history_printer *history_printer_new(const struct output *out, const struct model *model,
					    const struct history_layout *layout);
void history_print(struct history_printer *printer, const struct entry *entry);
void history_printer_free(struct history_printer *printer);
