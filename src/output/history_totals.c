#include "output/history_totals.h"

#include "output/history_columns.h"
#include "output/routes.h"
#include "output/thread_cells.h"

enum { SLICES, RUN, MIN_RUN, MEAN_RUN, MAX_RUN, DEVIATION, MOVES };

static struct cell get_event(const void *row, int unused)
{
	return cell_text("summary");
}

static struct cell get_figure(const void *row, int figure)
{
	const struct thread_counts *counts = row;

	if (figure == SLICES || figure == MOVES)
		return cell_count(figure == SLICES ? counts->slices : counts->moves);
	if (!counts->timed_slices)
		return cell_null();

	const u64 times_ns[] = {
		[RUN] = counts->run_ns,
		[MIN_RUN] = counts->min_run_ns,
		[MEAN_RUN] = counts->run_ns / counts->timed_slices,
		[MAX_RUN] = counts->max_run_ns,
		[DEVIATION] = thread_counts_deviation_ns(counts),
	};

	return cell_time(times_ns[figure]);
}

static struct cell get_cause(const void *row, int cause)
{
	return cell_count(((const struct thread_counts *)row)->moves_by_cause[cause]);
}

static const struct column identity_columns[] = {
	{ "event", NULL, get_event },
	PID_COLUMN(get_leading_thread),
	TID_COLUMN(get_leading_thread),
	COMM_COLUMN(get_leading_thread),
};

static const struct column run_columns[] = {
	{ "slices", "SLICES", get_figure, SLICES },
	{ "run_ns", "RUN", get_figure, RUN },
	{ "min_run_ns", "MIN", get_figure, MIN_RUN },
	{ "mean_run_ns", "MEAN", get_figure, MEAN_RUN },
	{ "max_run_ns", "MAX", get_figure, MAX_RUN },
	{ "stddev_run_ns", "STDDEV", get_figure, DEVIATION },
	{ "migrations", "MIGR", get_figure, MOVES },
};

static const struct column move_columns[] = {
	{ "migrations", "MOVES", get_figure, MOVES },
	{ "wakeup", "WAKEUP", get_cause, CAUSE_WAKEUP },
	{ "balance", "BALANCE", get_cause, CAUSE_BALANCE },
	{ "affinity", "AFFINITY", get_cause, CAUSE_AFFINITY },
	{ "exec", "EXEC", get_cause, CAUSE_EXEC },
	{ "numa", "NUMA", get_cause, CAUSE_NUMA },
	{ "unknown", "UNKNOWN", get_cause, CAUSE_UNKNOWN },
};

static void print_threads(const struct output *out, const struct history_totals *totals,
			  const struct column *columns, size_t count)
{
	struct table table = { 0 };

	table_add_all(&table, identity_columns, ARRAY_SIZE(identity_columns));
	table_add_all(&table, columns, count);
	if (out->format == FORMAT_TEXT) {
		struct rows rows = ROWS_OF(&totals->threads);

		rows.count += totals->dropped;
		table_print_text(&table, out, rows, totals->top);
		return;
	}
	table_stream_header(&table, out);
	for (size_t i = 0; i < totals->threads.len; i++)
		table_stream_row(&table, out, &totals->threads.at[i]);
}

void run_summary_print(const struct output *out, const struct history_totals *totals)
{
	if (out->format == FORMAT_TEXT && !totals->threads.len)
		fputs("No slices ended.\n", out->file);
	else
		print_threads(out, totals, run_columns, ARRAY_SIZE(run_columns));
}

static void print_distances(const struct output *out, const struct history_totals *totals)
{
	AUTO_VEC strbuf text = { 0 };

	for (enum distance distance = DISTANCE_SIBLING; distance < DISTANCE_COUNT; distance++)
		if (totals->moves_by_distance[distance])
			strbuf_printf(&text, "%s%s %llu", text.len ? ", " : "",
				      distance_name(distance), totals->moves_by_distance[distance]);
	if (text.len)
		fprintf(out->file, "\nBy distance: %s\n", strbuf_string(&text));
}

void move_summary_print(const struct output *out, const struct source_info *info,
			const struct history_totals *totals)
{
	if (out->format == FORMAT_TEXT && !totals->threads.len) {
		fputs("No thread moved.\n", out->file);
		return;
	}
	print_threads(out, totals, move_columns, ARRAY_SIZE(move_columns));
	if (out->format != FORMAT_TEXT)
		return;
	routes_print(out, info, &totals->routes);
	print_distances(out, totals);
}
