/* The summaries that end `timehist` and `migrations`. */
#pragma once

#include "analysis/history_totals.h"
#include "output/output.h"

/* Run time per thread, in any format; in JSON, one object a line. */
void run_summary_print(const struct output *out, const struct history_totals *totals);
/* Moves per thread, likewise. Text adds the routes between CPUs. */
void move_summary_print(const struct output *out, const struct source_info *info,
			const struct history_totals *totals);
