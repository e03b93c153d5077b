/* Makes runs comparable: the same threads, the same amount of work, and the same things seen. */
#include "views/diff/compare.h"

const char *const basis_names[] = { "auto", "run", "window", "span", NULL };

/* The features that decide which findings a source can give. */
static const struct {
	u32 features;
	const char *name;
} sights[] = {
	{ FEATURE_WAKEUPS, "wakeups" },
	{ FEATURE_WAKERS, "wakers" },
	{ FEATURE_THROTTLING, "throttling" },
	{ FEATURE_BLOCK_KINDS, "kinds of blocking" },
	{ FEATURE_IOWAIT, "I/O wait" },
	{ FEATURE_REASONS, "reasons for blocking" },
	{ FEATURE_OBJECTS, "what threads wait for" },
};

static void note_sight(struct comparison *comparison, u32 uneven)
{
	AUTO_VEC strbuf names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(sights); i++)
		if (uneven & sights[i].features)
			strbuf_printf(&names, "%s%s", names.len ? ", " : "", sights[i].name);
	comparison->same_sight = !names.len;
	if (names.len)
		comparison_note(
			comparison,
			"Only some of the traces show these: %s. They are compared on what all of "
			"them show, and so no cause is named. Record both sides in the same way.",
			names.at);
	if (!(comparison->known & BIT(STATE_WAKEUP)))
		comparison_note(comparison, "The wait for a CPU after a wakeup is counted as "
					    "blocked, since not every trace shows it.");
}

static void survey_run(struct comparison *comparison, const struct run *run)
{
	comparison->features &= run->features;
	comparison->known &= run->known;
	comparison->finished &= run->job_ns != UNKNOWN_NS;
	map_each(struct run_pool, pool, &run->pools)
		comparison->by_process &= pool->process != NULL;
	if (run->incomplete)
		comparison_note(comparison, "In %s, %s.", run->path, run->incomplete);
}

/* Returns how many runs have spans. */
static size_t survey(struct comparison *comparison)
{
	size_t with_spans = 0;
	u32 any_features = 0;

	comparison->features = comparison->known = ~0U;
	comparison->finished = comparison->by_process = true;
	for (enum side side = 0; side < SIDES; side++) {
		AUTO_VEC trial_vec windows = { 0 };

		vec_each(run, &comparison->runs[side]) {
			survey_run(comparison, run);
			any_features |= run->features;
			with_spans += run->outer_spans.count > 0;
			vec_push(&windows, (double)run->window_ns);
		}
		comparison->window_ns[side] = trials_median(&windows);
	}
	note_sight(comparison, any_features & ~comparison->features);
	return with_spans;
}

static struct error *choose_basis(struct comparison *comparison, size_t with_spans)
{
	bool all_have_spans =
		with_spans == comparison->runs[BEFORE].len + comparison->runs[AFTER].len;

	if (comparison->basis == PER_SPAN && !all_have_spans)
		return error_new(
			"--per span needs finished spans in every trace; record them with --span");
	if (comparison->basis == PER_RUN)
		comparison->finished = true;
	if (comparison->basis != PER_AUTO)
		return NULL;
	comparison->basis = all_have_spans ? PER_SPAN : comparison->finished ? PER_RUN : PER_WINDOW;
	if (with_spans && !all_have_spans)
		comparison_note(comparison,
				"Only some of the traces have spans, so those are not compared.");
	return NULL;
}

double match_scale(const struct comparison *comparison, const struct run *run)
{
	if (comparison->basis == PER_SPAN)
		return 1 / (double)run->outer_spans.count;
	if (comparison->basis == PER_WINDOW)
		return comparison->window_ns[BEFORE] / (double)run->window_ns;
	return 1;
}

/* If each side has exactly one process that the other lacks, it is the program under two names. */
static void pair_renamed(struct comparison *comparison)
{
	AUTO_MAP struct map sides_by_name = { 0 };
	const char *alone[SIDES] = { NULL };
	size_t counts[SIDES] = { 0 };

	for (enum side side = 0; side < SIDES; side++)
		vec_each(run, &comparison->runs[side])
			map_each(struct run_pool, pool, &run->pools)
				*(u8 *)map_slot_key(&sides_by_name, pool->process,
						    strlen(pool->process), sizeof(u8)) |= BIT(side);
	map_each(u8, sides, &sides_by_name) {
		enum side side = *sides == BIT(BEFORE) ? BEFORE : AFTER;

		if (*sides == BIT(side)) {
			alone[side] = map_intern(&comparison->strings, map_key(sides));
			counts[side]++;
		}
	}
	if (counts[BEFORE] != 1 || counts[AFTER] != 1)
		return;
	memcpy(comparison->renamed, alone, sizeof(alone));
	comparison_note(comparison, "Process %s is taken to be the new version of %s.",
			alone[AFTER], alone[BEFORE]);
}

const char *match_name(struct comparison *comparison, const struct run_pool *pool)
{
	if (!comparison->by_process)
		return pool->thread;

	const char *process = pool->process == comparison->renamed[BEFORE]
				      ? comparison->renamed[AFTER]
				      : pool->process;

	if (pool->thread == pool->process)
		return process;

	AUTO_FREE char *name = xasprintf("%s/%s", process, pool->thread);

	return map_intern(&comparison->strings, name);
}

struct error *match_runs(struct comparison *comparison)
{
	TRY(choose_basis(comparison, survey(comparison)));
	if (comparison->by_process)
		pair_renamed(comparison);
	return NULL;
}
