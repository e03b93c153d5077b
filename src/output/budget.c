#include "output/budget.h"

#include <math.h>

#include "base/parse.h"

enum { BELOW = BIT(0), EQUAL = BIT(1), ABOVE = BIT(2), BREACHES_SHOWN = 10 };

#define BLANKS " \t\r\n"
#define EXAMPLE "write it like 'runnable_ns > 5%%', 'p99_ns > 2ms' or 'migrations > 100', in quotes"

static const struct {
	const char *symbol;
	u8 outcomes;
} operators[] = {
	{ ">=", ABOVE | EQUAL }, { "<=", BELOW | EQUAL }, { "==", EQUAL }, { "!=", ABOVE | BELOW },
	{ ">", ABOVE },		 { "<", BELOW },	  { "=", EQUAL },
};

static bool is_time_key(const char *key)
{
	const char *suffix = strrchr(key, '_');

	return suffix && !strcmp(suffix, "_ns");
}

static struct error *parse_value(struct budget_rule *rule, const char *text)
{
	double sign = *text == '-' ? -1 : 1;
	const char *number = text + (*text == '-' || *text == '+');
	const char *unit = number + strspn(number, "0123456789.");
	char *end;
	u64 ns;

	rule->value = sign * strtod(number, &end);
	rule->percent = !strcmp(unit, "%");
	if (unit == number || end != unit || !isfinite(rule->value))
		return error_usage("'%s' is no time, count or percentage; " EXAMPLE, text);
	if (!is_time_key(rule->key))
		return *unit ? error_usage("%s is a count; give a plain number", rule->key) : NULL;
	if (rule->percent || (!*unit && rule->value == 0))
		return NULL;
	/* Elsewhere a bare number is seconds, but the key suggests nanoseconds. */
	if (!*unit)
		return error_usage("%s needs a unit; write %sns, %sms or %s%%", text, text, text,
				   text);
	TRY(parse_duration(number, &ns));
	rule->value = sign * (double)ns;
	return NULL;
}

static struct error *parse_rule(struct budget_rule *rule)
{
	AUTO_FREE char *dense = xstrdup(rule->text);
	size_t length = 0;

	for (const char *at = rule->text; *at; at++)
		if (!strchr(BLANKS, *at))
			dense[length++] = *at;
	dense[length] = '\0';
	length = strcspn(dense, "<>=!");
	rule->key = xasprintf("%.*s", (int)length, dense);
	for (size_t i = 0; length && i < ARRAY_SIZE(operators); i++) {
		if (starts_with(dense + length, operators[i].symbol)) {
			rule->outcomes = operators[i].outcomes;
			return parse_value(rule, dense + length + strlen(operators[i].symbol));
		}
	}
	return error_usage("this is not KEY OP VALUE; " EXAMPLE);
}

static struct error *about(const struct budget_rule *rule, struct error *error)
{
	return error_context(error, "--fail-if '%s'", rule->text);
}

struct error *budget_parse(struct budget *budget, const string_vec *texts)
{
	vec_each(text, texts) {
		struct budget_rule *rule = vec_slot(&budget->rules, budget->rules.len);

		rule->text = *text;
		TRY(about(rule, parse_rule(rule)));
	}
	return NULL;
}

void budget_free(struct budget *budget)
{
	vec_each(rule, &budget->rules)
		free(rule->key);
	vec_each(breach, &budget->breaches)
		free(*breach);
	vec_free(&budget->rules);
	vec_free(&budget->breaches);
	error_free(TAKE(budget->error));
}

static void fail(struct budget *budget, struct error *error)
{
	budget->error = error_first(budget->error, error);
}

static const struct column *column_of(const struct table *table, const char *key)
{
	for (size_t i = 0; i < table->count; i++)
		if (table->columns[i]->key && !strcmp(table->columns[i]->key, key))
			return table->columns[i];
	return NULL;
}

struct error *budget_check_keys(const struct budget *budget, const struct table *table)
{
	AUTO_VEC strbuf keys = { 0 };

	for (size_t i = 0; i < table->count; i++)
		if (table->columns[i]->key && !table->columns[i]->left)
			strbuf_printf(&keys, "%s%s", keys.len ? ", " : "", table->columns[i]->key);
	vec_each(rule, &budget->rules) {
		const struct column *column = column_of(table, rule->key);

		if (!column || column->left)
			return about(rule, error_usage("there is no figure %s; use one of %s",
						       rule->key, strbuf_string(&keys)));
	}
	return NULL;
}

static struct label describe(const struct budget_rule *rule, double figure, double whole)
{
	if (!is_time_key(rule->key))
		return text_label("%.15g", figure);

	struct label time = text_label("%s%s", figure < 0 ? "-" : "", text_time(fabs(figure)).s);

	if (!rule->percent)
		return time;
	return whole > 0 ? text_label("%s (%.1f%%)", time.s, 100 * figure / whole)
			 : text_label("%s (from nothing)", time.s);
}

void budget_check_figure(struct budget *budget, struct budget_rule *rule, const char *row_name,
			 double figure, double whole)
{
	if (rule->percent && whole < 0) {
		fail(budget,
		     about(rule, error_usage("%s is no part of a whole; give a time", rule->key)));
		return;
	}

	double limit = rule->percent ? rule->value * whole / 100 : rule->value;

	rule->rows++;
	if (!(rule->outcomes & (figure < limit ? BELOW : figure > limit ? ABOVE : EQUAL)))
		return;
	if (budget->breach_count++ < BREACHES_SHOWN) {
		AUTO_FREE char *text = text_clean(rule->text);

		vec_push(&budget->breaches, xasprintf("%s meets '%s' with %s", row_name, text,
						      describe(rule, figure, whole).s));
	}
}

static struct cell cell_of(const struct table *table, const void *row, const char *key)
{
	const struct column *column = column_of(table, key);

	return column ? column->get(row, column->arg) : cell_null();
}

static char *name_of(const struct table *table, const void *row)
{
	struct cell name = cell_of(table, row, column_of(table, "name") ? "name" : "comm");
	struct cell id = cell_of(table, row, column_of(table, "tid") ? "tid" : "pid");
	struct label scratch;
	const char *text = cell_format(&name, &scratch);

	return id.type == CELL_COUNT ? xasprintf("%s %llu", text, id.value) : xstrdup(text);
}

static bool is_empty(const struct table *table, const void *row)
{
	struct cell count = cell_of(table, row, column_of(table, "count") ? "count" : "slices");

	return count.type == CELL_COUNT && !count.value;
}

static void check_row(struct budget *budget, struct budget_rule *rule, const struct table *table,
		      const void *row)
{
	AUTO_FREE char *name = name_of(table, row);
	struct cell cell = cell_of(table, row, rule->key);
	double whole = cell.type == CELL_SHARE ? (double)cell.whole : -1;

	if (cell.type == CELL_REAL)
		budget_check_figure(budget, rule, name, cell.real, whole);
	else if (cell.type == CELL_SIGNED)
		budget_check_figure(budget, rule, name, (double)(s64)cell.value, whole);
	else if (cell.type >= CELL_COUNT)
		budget_check_figure(budget, rule, name, (double)cell.value, whole);
	else if (!is_empty(table, row))
		fail(budget,
		     about(rule, error_new("this source cannot tell %s of %s; choose another "
					   "figure, or see `schedwhy doctor`",
					   rule->key, name)));
}

void budget_check(struct budget *budget, const struct table *table, struct rows rows)
{
	fail(budget, budget_check_keys(budget, table));
	vec_each(rule, &budget->rules)
		for (size_t i = 0; i < rows.count; i++)
			check_row(budget, rule, table, (const char *)rows.first + i * rows.size);
}

void budget_refuse(struct budget *budget, const char *key, const char *why)
{
	vec_each(rule, &budget->rules)
		if (!key || !strcmp(key, rule->key))
			fail(budget, about(rule, error_new("%s", why)));
}

struct error *budget_conclude(struct budget *budget, FILE *file)
{
	vec_each(breach, &budget->breaches)
		fprintf(file, "schedwhy: over budget: %s\n", *breach);
	if (budget->breach_count > budget->breaches.len)
		fprintf(file, "schedwhy: over budget: and %llu more\n",
			budget->breach_count - budget->breaches.len);
	vec_each(rule, &budget->rules)
		if (!rule->rows)
			fail(budget, about(rule, error_new("nothing that was selected has this "
							   "figure; check the selection")));
	return TAKE(budget->error);
}
