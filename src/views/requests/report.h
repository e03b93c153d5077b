/* What `requests` found, and how it is told. */
#pragma once

#include "analysis/summary.h"
#include "output/table.h"
#include "views/requests/slowest.h"

struct kind_row {
	const struct span_kind_totals *kind;
	u32 known;   /* as in struct summary_row */
	char *cause; /* a sentence on the tail; NULL if that does not stand out */
};

struct requests_report {
	const struct summary *summary;
	VEC(struct kind_row) rows; /* most time first */
	const struct slowest *slowest;
	size_t shown; /* of the slowest */
	u64 nested;
	size_t top; /* rows of text; 0 for all */
};

/* NULL unless the tail is over twice as long as the typical span. The caller frees it. */
char *tail_cause(const struct span_kind_totals *kind, const struct slowest *slowest);
/* "the slowest 1%", or "the slowest" where there are under 200 spans. */
const char *tail_name(const struct span_kind_totals *kind);

/* Of struct kind_row. That of CSV has the states of the typical and the tail too. */
struct table requests_table(enum format format);
/* UNKNOWN_NS if `known` lacks the state. Runnable and blocked stand for all their kinds. */
u64 spending_state_ns(const struct spending *spending, u32 known, enum state state);

void requests_print_json(const struct output *out, const struct requests_report *report);
void requests_print_text(const struct output *out, const struct requests_report *report);
