/* The table of time per state, whose rows are struct summary_row. */
#pragma once

#include "analysis/summary.h"
#include "output/table.h"

/* The columns that suit the summary's grouping and source, and the format. */
struct table stat_table(const struct summary *summary, enum format format);
/* Only those that say which thread or group a row is: ids, name and number of threads. */
struct table stat_identity_table(const struct summary *summary, enum format format);

/* The names that --sort takes, ending in NULL. */
extern const char *const stat_sort_keys[];

struct stat_layout {
	enum group_by by;
	int sort;
	size_t top;	/* rows of text; 0 for all */
	bool times;	/* in text, times instead of shares of the wall time */
	bool repeated;	/* one of several reports: CSV rows get a time */
	bool continued; /* not the first of them: no CSV header */
	bool last;	/* text has notes under the first and the last */
};

/* The whole report. `threads` has one row per thread. */
void stat_print(const struct output *out, const struct summary *threads,
		const struct stat_layout *layout);
