/* --fail-if: conditions on the columns of a table. Whatever cannot be checked is an error. */
#pragma once

#include "output/table.h"

/* "KEY OP VALUE". A row that meets it breaks the budget. */
struct budget_rule {
	const char *text; /* as the user gave it */
	char *key;
	u8 outcomes; /* of comparing the figure with `value`, for which the rule is met */
	bool percent;
	double value;
	u64 rows; /* how many were checked */
};

/* A zeroed one has no rules, and every call on it does nothing. */
struct budget {
	VEC(struct budget_rule) rules;
	VEC(char *) breaches; /* the first few, as clean text */
	u64 breach_count;
	struct error *error; /* the first reason why it could not be checked */
};

MUST_USE struct error *budget_parse(struct budget *budget, const string_vec *texts);
void budget_free(struct budget *budget);

/* Fails unless each rule's key is in `table`. Call it early, before a long run is wasted. */
MUST_USE struct error *budget_check_keys(const struct budget *budget, const struct table *table);
/*
 * Checks every row against every rule. A null is an error, except in a row whose `count` or
 * `slices` is 0, where there was nothing to measure. Rows are named by `name` or `comm`, and `tid`.
 */
void budget_check(struct budget *budget, const struct table *table, struct rows rows);
/* Checks one figure. A percentage is of `whole`, which is negative if there is none. */
void budget_check_figure(struct budget *budget, struct budget_rule *rule, const char *row_name,
			 double figure, double whole);
/* Rules on `key`, or all rules if it is NULL, cannot be checked. `why` is "cause; fix". */
void budget_refuse(struct budget *budget, const char *key, const char *why);

/* Prints the breaches. Fails if a rule could not be checked, or met no row. */
MUST_USE struct error *budget_conclude(struct budget *budget, FILE *file);
