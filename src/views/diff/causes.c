/* Pairs the findings of the runs, and keeps those that are new or worse. */
#include <math.h>

#include "views/diff/compare.h"

/* How much a cause must grow: as a share of its own cost, and of all threads' working time. */
struct threshold {
	double own;
	double all;
};

static const struct threshold when_tested = { 0.1, 0.05 }, when_untested = { 0.5, 0.2 };

struct example {
	const struct run *run;
	const struct run_finding *finding;
};

struct candidate {
	struct diff_change cost;
	VEC(struct example) examples; /* from the new runs */
};

/* Whether a wait for a CPU is put down to a shortage or to one task can flip between like runs. */
static enum finding_kind family_of(enum finding_kind kind)
{
	return kind <= FINDING_PREEMPTED ? FINDING_CPU_SHORTAGE : kind;
}

/* Findings match by their object, not their culprit: a lock's main holder varies by run. */
static void add_run(const struct comparison *comparison, struct map *candidates, enum side side,
		    size_t place)
{
	const struct run *run = &comparison->runs[side].at[place];

	vec_each(finding, &run->findings) {
		u64 key[] = { family_of(finding->kind), (size_t)finding->object_stem };
		struct candidate *candidate =
			map_slot_key(candidates, key, sizeof(key), sizeof(*candidate));

		change_add(&candidate->cost, side, place,
			   (double)finding->ns * match_scale(comparison, run));
		if (side == AFTER)
			vec_push(&candidate->examples, (struct example){ run, finding });
	}
}

static size_t count_alike(const struct candidate *candidate, const struct run_finding *finding)
{
	size_t count = 0;

	vec_each(other, &candidate->examples)
		count += other->finding->kind == finding->kind &&
			 other->finding->culprit == finding->culprit;
	return count;
}

/* Of those with the commonest kind and culprit, the one whose cost is nearest to the median. */
static struct example typical_example(const struct comparison *comparison,
				      const struct candidate *candidate)
{
	struct example best = { 0 };
	size_t most = 0;
	double least_ns = INFINITY;

	vec_each(example, &candidate->examples) {
		size_t count = count_alike(candidate, example->finding);
		double ns = (double)example->finding->ns * match_scale(comparison, example->run);
		double off_ns = fabs(ns - candidate->cost.median_ns[AFTER]);

		if (count > most || (count == most && off_ns < least_ns)) {
			most = count;
			least_ns = off_ns;
			best = *example;
		}
	}
	return best;
}

static double growth_beyond_noise_ns(const struct diff_change *change)
{
	return change->test.significance == SIGNIFICANCE_NO ? 0 : change_growth_ns(change);
}

/*
 * A finding appears when its cost crosses a threshold, so it can go from nothing to much on a small
 * change, or replace a finding of another name. The states have no thresholds, so they set a bound.
 */
static double bound_ns(const struct comparison *comparison, enum finding_kind kind)
{
	double ns[WORK_PARTS];

	for (enum work_part part = 0; part < WORK_PARTS; part++)
		ns[part] = growth_beyond_noise_ns(&comparison->work[part]);
	if (kind <= FINDING_PREEMPTED)
		return ns[WORK_QUEUED];
	/* Its victims may be blocked on a peer that is throttled. */
	if (kind <= FINDING_RT_THROTTLING)
		return fmax(ns[WORK_THROTTLED], ns[WORK_HELD]);
	if (kind < FINDING_BLOCKED_LOOP)
		return ns[WORK_HELD];
	/* No state tells its sleeps from idle ones. */
	if (kind == FINDING_BLOCKED_LOOP)
		return INFINITY;
	/* A service that runs where it used to wait has not become worse. */
	if (comparison->basis == PER_WINDOW)
		return ns[WORK_RUNNING] +
		       fmin(0, ns[WORK_QUEUED] + ns[WORK_THROTTLED] + ns[WORK_HELD]);
	return ns[WORK_RUNNING];
}

static bool is_worse(const struct comparison *comparison, const struct cause *cause)
{
	struct threshold least = comparison->tested ? when_tested : when_untested;

	return cause->added_ns >= least.own * (cause->cost.median_ns[AFTER] - cause->added_ns) &&
	       cause->added_ns >= fmax(least.all * comparison->working_ns, comparison->floor_ns);
}

static int costliest_first(const void *a, const void *b)
{
	return COMPARE(((const struct cause *)b)->added_ns, ((const struct cause *)a)->added_ns);
}

void causes_find(struct comparison *comparison)
{
	AUTO_MAP struct map candidates = { 0 };

	for (enum side side = 0; side < SIDES; side++)
		for (size_t place = 0; place < comparison->runs[side].len; place++)
			add_run(comparison, &candidates, side, place);
	map_each(struct candidate, candidate, &candidates) {
		change_settle(&candidate->cost, comparison);

		struct example example = typical_example(comparison, candidate);
		struct cause cause = { candidate->cost, .example = example.finding,
				       .run = example.run };

		cause.cost.large = true;
		if (example.finding)
			cause.added_ns = fmin(growth_beyond_noise_ns(&cause.cost),
					      bound_ns(comparison, example.finding->kind));
		if (example.finding && is_worse(comparison, &cause))
			vec_push(&comparison->causes, cause);
		else
			change_free(&cause.cost);
		vec_free(&candidate->examples);
	}
	vec_sort(&comparison->causes, costliest_first);
}
