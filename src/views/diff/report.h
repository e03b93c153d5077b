/* The ways to present a comparison, and to judge it. */
#pragma once

#include "views/diff/compare.h"

/* What changed and why, in a sentence or three. The caller frees these. */
char *diff_headline(const struct comparison *comparison);
/* "old: 5 runs of 2.01 s; new: 5 runs of 3.90 s. Times are per run." */
char *diff_heading(const struct comparison *comparison);
/* "New: " or "Worse: ", and the diagnosis of one run. */
char *diff_cause_text(const struct comparison *comparison, const struct cause *cause);
/* "New threads: a (2). Gone: b (1)."; NULL if no number of threads changed. */
char *diff_headcounts(const struct comparison *comparison);
/* "CPU wait", "waiting for lock cache_mu". */
const char *diff_what(const struct diff_change *change);
/* Shallow copies of the changes that a reader needs to see. The caller frees the array. */
change_vec diff_shown(const struct comparison *comparison);

/* The columns of a struct diff_change. */
struct table diff_table(const struct comparison *comparison, enum format format);

/* Text, JSON or CSV. Text and Markdown are cut after `top` changes, unless that is 0. */
void diff_print(const struct output *out, const struct comparison *comparison, size_t top);
void diff_print_markdown(FILE *file, const struct comparison *comparison, size_t top);
/* A differential flame graph. Every run must have its profile. */
MUST_USE struct error *diff_write_graph(struct comparison *comparison, int fd, const char *path);

MUST_USE struct error *diff_check_keys(const struct budget *budget);
void diff_check_budget(struct budget *budget, const struct comparison *comparison);
