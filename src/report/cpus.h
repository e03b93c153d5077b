/* The report of `cpus`. */
#pragma once

#include "analysis/cpu_usage.h"
#include "analysis/summary.h"
#include "report/output.h"

struct cpus_layout {
	size_t top; /* entries of each list in text, per CPU; 0 for all */
	bool irqs;
};

void cpus_print(const struct output *out, const struct summary *summary,
		const struct cpu_usage_result *result, const struct cpus_layout *layout);

/* Adds a note if `cpus`, as the user chose them, name one that the trace does not have. */
void cpus_note_absent(struct model *model, const u32_vec *cpus);
