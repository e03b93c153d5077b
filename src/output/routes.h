/* The from-to matrix of moves between CPUs. */
#pragma once

#include "analysis/history_totals.h"
#include "output/output.h"

/*
 * `routes` holds struct route. Where one column per CPU would not fit, CPUs are grouped by cache,
 * by node or by number, and the busiest single routes are listed too.
 */
void routes_print(const struct output *out, const struct source_info *info,
		  const struct map *routes);
