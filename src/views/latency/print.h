/* The report of `latency`. */
#pragma once

#include "output/moment.h"
#include "output/output.h"
#include "output/table.h"
#include "views/latency/collect.h"

/* The names of enum measure, and those that --sort takes. Both end in NULL. */
extern const char *const measure_names[];
extern const char *const latency_sort_keys[];

struct latency_layout {
	int sort; /* an index in latency_sort_keys */
	size_t top;
	bool histograms; /* one for each row of text, not one for all */
	enum time_base time_base;
};

/* The columns of a struct latency_row in JSON. */
struct table latency_json_table(const struct model *model, enum group_by by);

/* Sorts the rows, and prints. */
void latency_print(const struct output *out, struct latency_result *result,
		   const struct latency_layout *layout);
