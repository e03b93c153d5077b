/* The report of `cpus`. */
#pragma once

#include "analysis/summary.h"
#include "output/output.h"
#include "views/cpus/usage.h"

struct cpus_layout {
	size_t top; /* entries of each list in text, per CPU; 0 for all */
	bool irqs;
};

void cpus_print(const struct output *out, const struct summary *summary,
		const struct cpu_usage_result *result, const struct cpus_layout *layout);
