#include "analysis/history_totals.h"

#include <math.h>

/* Welford's method, which stays accurate when the slices are nearly equal. */
static void add_run(struct thread_counts *counts, u64 run_ns)
{
	double difference = (double)run_ns - counts->mean_run_ns;

	counts->min_run_ns = counts->timed_slices++ ? min_u64(counts->min_run_ns, run_ns) : run_ns;
	counts->max_run_ns = max_u64(counts->max_run_ns, run_ns);
	counts->run_ns += run_ns;
	counts->mean_run_ns += difference / (double)counts->timed_slices;
	counts->squares += difference * ((double)run_ns - counts->mean_run_ns);
}

static void add_route(struct history_totals *totals, const struct move_entry *move)
{
	struct route *route =
		map_slot(&totals->routes, (u64)move->from_cpu << 16 | move->to_cpu, sizeof(*route));

	*route = (struct route){ move->from_cpu, move->to_cpu, route->moves + 1 };
	totals->moves_by_distance[move->distance]++;
}

void history_totals_add(struct history_totals *totals, const struct entry *entry)
{
	struct thread_counts *counts = vec_slot(&totals->threads, entry->thread->index);

	counts->thread = entry->thread;
	if (entry->kind == ENTRY_SLICE) {
		counts->slices++;
		if (entry->slice.run_ns != UNKNOWN_NS)
			add_run(counts, entry->slice.run_ns);
	} else if (entry->kind == ENTRY_MOVE) {
		counts->moves++;
		counts->moves_by_cause[entry->move.cause]++;
		add_route(totals, &entry->move);
	}
}

static int most_run_first(const void *left, const void *right)
{
	const struct thread_counts *a = left, *b = right;

	return a->run_ns != b->run_ns ? COMPARE(b->run_ns, a->run_ns)
				      : COMPARE(a->thread->tid, b->thread->tid);
}

static int most_moves_first(const void *left, const void *right)
{
	const struct thread_counts *a = left, *b = right;

	return a->moves != b->moves ? COMPARE(b->moves, a->moves) : most_run_first(a, b);
}

static bool is_listed(const struct history_totals *totals, const struct thread_counts *counts)
{
	return totals->kind == ENTRY_SLICE ? counts->slices : counts->moves;
}

void history_totals_retire(struct history_totals *totals, const struct thread *thread)
{
	struct thread_counts *slot = vec_slot(&totals->threads, thread->index), counts = *slot;

	*slot = (struct thread_counts){ 0 };
	if (!is_listed(totals, &counts))
		return;
	counts.thread = counts.copy = NEW(struct thread);
	*counts.copy = *thread;
	vec_push(&totals->retired, counts);
	if (!totals->top || totals->retired.len / 2 < totals->top)
		return;
	vec_sort(&totals->retired, totals->kind == ENTRY_SLICE ? most_run_first : most_moves_first);
	for (; totals->retired.len > totals->top; totals->dropped++)
		free(totals->retired.at[--totals->retired.len].copy);
}

void history_totals_finish(struct history_totals *totals)
{
	size_t kept = 0;

	vec_each(counts, &totals->threads)
		if (is_listed(totals, counts))
			totals->threads.at[kept++] = *counts;
	totals->threads.len = kept;
	vec_each(counts, &totals->retired)
		vec_push(&totals->threads, *counts);
	totals->retired.len = 0;
	vec_sort(&totals->threads, totals->kind == ENTRY_SLICE ? most_run_first : most_moves_first);
}

void history_totals_free(struct history_totals *totals)
{
	history_totals_finish(totals);
	vec_each(counts, &totals->threads)
		free(counts->copy);
	vec_free(&totals->threads);
	vec_free(&totals->retired);
	map_free(&totals->routes);
}

u64 thread_counts_deviation_ns(const struct thread_counts *counts)
{
	if (counts->timed_slices < 2)
		return UNKNOWN_NS;
	return (u64)(sqrt(fmax(counts->squares, 0) / (double)(counts->timed_slices - 1)) + 0.5);
}
