#include "output/routes.h"

#include "output/table.h"

enum { MAX_GROUPS = 16, BUSIEST_ROUTES = 5 };

enum grouping { BY_CPU, BY_CACHE, BY_NODE, BY_RANGE };

struct matrix {
	const struct source_info *info;
	enum grouping grouping;
	u32 range; /* CPUs per group, for BY_RANGE */
	size_t count;
	struct matrix_row {
		s32 id;
		struct label name;
		u64 moves[MAX_GROUPS];
	} rows[MAX_GROUPS];
};

/* Negative if the topology does not say. */
static s32 group_id(const struct matrix *matrix, u16 cpu)
{
	if (matrix->grouping == BY_CPU || matrix->grouping == BY_RANGE)
		return (s32)(cpu / matrix->range);
	if (cpu >= matrix->info->cpus.len)
		return -1;
	return matrix->grouping == BY_CACHE ? matrix->info->cpus.at[cpu].cache
					    : matrix->info->cpus.at[cpu].node;
}

/* The row of the CPU's group, which is added if it is new. NULL if there is no room or no group. */
static struct matrix_row *row_of(struct matrix *matrix, u16 cpu)
{
	s32 id = group_id(matrix, cpu);
	size_t at = 0;

	while (at < matrix->count && matrix->rows[at].id != id)
		at++;
	if (id < 0 || at == MAX_GROUPS)
		return NULL;
	if (at == matrix->count)
		matrix->rows[matrix->count++] = (struct matrix_row){ .id = id };
	return &matrix->rows[at];
}

static struct label column_title(const struct matrix *matrix, const struct matrix_row *row)
{
	if (matrix->grouping == BY_RANGE)
		return text_label("%u-", (u32)row->id * matrix->range);
	return text_label("%d", row->id);
}

static struct label row_name(const struct matrix *matrix, const struct matrix_row *row)
{
	u32 first = (u32)row->id * matrix->range;

	if (matrix->grouping == BY_RANGE)
		return text_label("%u-%u", first, first + matrix->range - 1);
	return text_label("%d", row->id);
}

static size_t width_of(const struct matrix *matrix)
{
	size_t width = sizeof("1000-1063") - 1;

	for (size_t to = 0; to < matrix->count; to++) {
		size_t widest = text_width(column_title(matrix, &matrix->rows[to]).s);

		for (size_t from = 0; from < matrix->count; from++)
			widest = max_u64(
				widest,
				text_width(text_label("%llu", matrix->rows[from].moves[to]).s));
		width += widest + 2;
	}
	return width;
}

/* Returns whether this grouping tells something and fits. */
static bool fill(struct matrix *matrix, const bool *took_part, const struct map *routes,
		 size_t width)
{
	matrix->count = 0;
	for (u16 cpu = 0; cpu < MAX_CPUS; cpu++)
		if (took_part[cpu] && !row_of(matrix, cpu))
			return false;
	map_each(const struct route, route, routes)
		row_of(matrix, route->from_cpu)
			->moves[row_of(matrix, route->to_cpu) - matrix->rows] += route->moves;
	if (matrix->count < 2)
		return matrix->grouping == BY_RANGE;
	return matrix->count == 2 || width_of(matrix) <= width;
}

static void choose_grouping(struct matrix *matrix, const struct map *routes, size_t width)
{
	bool took_part[MAX_CPUS] = { 0 };

	map_each(const struct route, route, routes)
		took_part[route->from_cpu] = took_part[route->to_cpu] = true;
	while (!fill(matrix, took_part, routes, width)) {
		if (matrix->grouping != BY_RANGE)
			matrix->grouping++;
		if (matrix->grouping == BY_RANGE)
			matrix->range *= 2;
	}
}

static struct cell get_name(const void *row, int unused)
{
	return cell_label(((const struct matrix_row *)row)->name);
}

static struct cell get_moves(const void *row, int to)
{
	u64 moves = ((const struct matrix_row *)row)->moves[to];

	return moves ? cell_count(moves) : cell_text(".");
}

static int busier_first(const void *left, const void *right)
{
	const struct route *a = left, *b = right;

	if (a->moves != b->moves)
		return COMPARE(b->moves, a->moves);
	return COMPARE(a->from_cpu << 16 | a->to_cpu, b->from_cpu << 16 | b->to_cpu);
}

static void print_busiest(const struct output *out, const struct map *routes)
{
	AUTO_VEC VEC(struct route) sorted = { 0 };
	AUTO_VEC strbuf text = { 0 };

	map_each(const struct route, route, routes)
		vec_push(&sorted, *route);
	vec_sort(&sorted, busier_first);
	for (size_t i = 0; i < min_u64(sorted.len, BUSIEST_ROUTES); i++)
		strbuf_printf(&text, "%s%u to %u (%llu)", i ? ", " : "", sorted.at[i].from_cpu,
			      sorted.at[i].to_cpu, sorted.at[i].moves);
	fputc('\n', out->file);
	output_paragraph(out, "Busiest routes: CPU ", strbuf_string(&text));
}

void routes_print(const struct output *out, const struct source_info *info,
		  const struct map *routes)
{
	static const char *const nouns[] = { "CPU", "cache", "node", "CPUs" };
	struct matrix matrix = { .info = info, .range = 1 };
	struct column columns[1 + MAX_GROUPS] = { { NULL, "FROM", get_name } };
	struct label titles[MAX_GROUPS];
	struct table table = { 0 };

	choose_grouping(&matrix, routes, out->width);
	for (size_t i = 0; i < matrix.count; i++) {
		matrix.rows[i].name = row_name(&matrix, &matrix.rows[i]);
		titles[i] = column_title(&matrix, &matrix.rows[i]);
		columns[1 + i] = (struct column){ NULL, titles[i].s, get_moves, (int)i };
	}
	table_add_all(&table, columns, 1 + matrix.count);
	fprintf(out->file, "\nMoves from the %s on the left to the %s above:\n",
		nouns[matrix.grouping], nouns[matrix.grouping]);
	table_print_text(&table, out,
			 (struct rows){ matrix.rows, matrix.count, sizeof(*matrix.rows) }, 0);
	if (matrix.grouping != BY_CPU)
		print_busiest(out, routes);
}
