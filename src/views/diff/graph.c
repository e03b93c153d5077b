/* The differential flame graph: the new runs' stacks, coloured by how each box changed. */
#include "output/flame.h"
#include "views/diff/report.h"

static void rename_rows(struct comparison *comparison, struct stack_profile *profile)
{
	vec_each(row, &profile->rows) {
		const char *stem = run_stem(&comparison->strings, row->name);

		free(row->name);
		row->name = xstrdup(stem == comparison->renamed[BEFORE] ? comparison->renamed[AFTER]
									: stem);
	}
}

static struct error *check_samples(const struct comparison *comparison)
{
	for (enum side side = 0; side < SIDES; side++)
		vec_each(run, &comparison->runs[side])
			if (run->features & ~comparison->features & FEATURE_PROFILE)
				return error_new("--svg: %s has on-CPU samples, and another trace "
						 "has none; record all in the same way",
						 run->path);
	return NULL;
}

struct error *diff_write_graph(struct comparison *comparison, int fd, const char *path)
{
	TRY(check_samples(comparison));

	AUTO_FREE char *about = diff_headline(comparison);
	char *notes[] = { "Widths are the new times, as means over the runs. Swap the two sides to "
			  "see stacks that are gone." };
	struct flame *graph = flame_new();

	for (enum side side = 0; side < SIDES; side++) {
		vec_each(run, &comparison->runs[side]) {
			rename_rows(comparison, &run->profile);
			flame_add_compared(graph, &run->profile, side == BEFORE,
					   match_scale(comparison, run) /
						   (double)comparison->runs[side].len);
		}
	}

	struct error *error = flame_write(
		graph, fd, path,
		&(struct flame_caption){ "What changed", about, notes, ARRAY_SIZE(notes) });

	flame_free(graph);
	return error;
}
