/* --fail-if for a comparison. Most keys name a figure, and their rule is about its growth. */
#include "views/diff/report.h"

/* Columns of every change. */
static const char *const column_keys[] = { "before_ns", "after_ns", "change_ns", NULL };
static const char *const other_keys[] = {
	"findings",    "elapsed_ns",   "span_ns",    "running_ns",
	"runnable_ns", "throttled_ns", "blocked_ns", "uninterruptible_ns",
	"iowait_ns",   "idle_ns",      "p50_ns",     "p99_ns",
	NULL,
};

static bool is_among(const char *key, const char *const *keys)
{
	while (*keys && strcmp(*keys, key) != 0)
		keys++;
	return *keys;
}

struct error *diff_check_keys(const struct budget *budget)
{
	AUTO_VEC strbuf keys = { 0 };

	for (const char *const *key = other_keys; *key; key++)
		strbuf_printf(&keys, "%s, ", *key);
	vec_each(rule, &budget->rules)
		if (!is_among(rule->key, column_keys) && !is_among(rule->key, other_keys))
			return error_usage("--fail-if '%s': there is no figure %s; use one of "
					   "%sbefore_ns, after_ns, change_ns",
					   rule->text, rule->key, keys.at);
	return NULL;
}

static void check_change(struct budget *budget, struct budget_rule *rule,
			 const struct diff_change *change)
{
	bool is_after = !strcmp(rule->key, "after_ns");
	bool is_noise = change->test.significance == SIGNIFICANCE_NO;
	AUTO_FREE char *name = xasprintf("%s of %s", change->what, change->name);
	AUTO_FREE char *growth = xasprintf("the growth in %s", name);

	if (is_after || !strcmp(rule->key, "before_ns"))
		budget_check_figure(budget, rule, name,
				    change->median_ns[is_after ? AFTER : BEFORE], -1);
	else
		budget_check_figure(budget, rule, growth, is_noise ? 0 : change_growth_ns(change),
				    change->median_ns[BEFORE]);
}

static void check_rule(struct budget *budget, struct budget_rule *rule,
		       const struct comparison *comparison)
{
	/* Where there are spans, a percentile is theirs. */
	enum change_kind ignored = comparison->basis == PER_SPAN ? CHANGE_DELAY : CHANGE_SPAN;
	bool of_every_change = is_among(rule->key, column_keys);

	if (!strcmp(rule->key, "findings"))
		budget_check_figure(budget, rule, "the comparison", (double)comparison->causes.len,
				    -1);
	vec_each(change, &comparison->changes)
		if (of_every_change ||
		    (change->kind != ignored && !strcmp(change->what, rule->key)))
			check_change(budget, rule, change);
	if (!rule->rows)
		budget_refuse(budget, rule->key,
			      "not every trace has this figure; --csv lists those that they have");
}

static void refuse_incomplete(struct budget *budget, const run_vec *runs)
{
	vec_each(run, runs) {
		AUTO_FREE char *why =
			run->incomplete ? xasprintf("%s: %s", run->path, run->incomplete) : NULL;

		if (why)
			budget_refuse(budget, NULL, why);
	}
}

void diff_check_budget(struct budget *budget, const struct comparison *comparison)
{
	refuse_incomplete(budget, &comparison->runs[BEFORE]);
	refuse_incomplete(budget, &comparison->runs[AFTER]);
	if (!comparison->matched)
		budget_refuse(budget, NULL,
			      "no thread has the same name on both sides; check the two paths");
	if (!comparison->same_sight)
		budget_refuse(
			budget, "findings",
			"the traces show different things; record both sides in the same way");
	if (!(comparison->known & BIT(STATE_WAKEUP)))
		budget_refuse(budget, "runnable_ns",
			      "not every trace shows the waits that follow a wakeup; see `schedwhy "
			      "doctor`");
	vec_each(rule, &budget->rules)
		check_rule(budget, rule, comparison);
}
