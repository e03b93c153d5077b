/* Fits the list's columns to the window, and draws the rows that are in view. */
#include "views/top/parts.h"

enum { WIDE_WINDOW = 110, WIDE_BAR = 20, CGROUP_WIDTH = 18, LONGEST_NAME = 64 };

struct grid {
	const struct list *list;
	int widths[MAX_COLUMNS]; /* 0 for a column that is left out */
	size_t shown;		 /* rows, from the list's `first_shown` */
};

static bool is(const struct grid *grid, size_t index, enum top_column column)
{
	return grid->list->table.columns[index] == &top_columns[column];
}

static int least_width(const struct grid *grid, size_t index, int window_width)
{
	const struct column *column = grid->list->table.columns[index];
	size_t width = max_u64(column->width, text_width(column->title));

	if (is(grid, index, TOP_STATES))
		return window_width >= WIDE_WINDOW ? WIDE_BAR : USUAL_BAR_WIDTH;
	if (is(grid, index, TOP_NAME) && grid->list->by >= BY_CGROUP)
		return CGROUP_WIDTH;
	/* A figure is never cut. */
	for (size_t i = 0; !column->left && i < grid->shown; i++) {
		struct cell cell =
			column->get(&grid->list->rows.at[grid->list->first_shown + i], column->arg);
		struct label scratch;

		width = max_u64(width, text_width(cell_format(&cell, &scratch)));
	}
	return (int)width;
}

/* Returns the width that it frees; 0 if every column must stay. */
static int drop_column(struct grid *grid)
{
	const struct table *table = &grid->list->table;
	size_t victim = 0;
	u8 most_spare = 0;

	for (size_t i = 0; i < table->count; i++) {
		const struct column *column = table->columns[i];

		if (grid->widths[i] && column != grid->list->sort && column->spare > most_spare) {
			most_spare = column->spare;
			victim = i;
		}
	}
	if (!most_spare)
		return 0;

	int freed = grid->widths[victim] + 1;

	grid->widths[victim] = 0;
	return freed;
}

/* Returns what is left of `spare`. */
static int widen(struct grid *grid, enum top_column column, size_t most, int spare)
{
	for (size_t i = 0; i < grid->list->table.count; i++)
		for (; is(grid, i, column) && spare > 0; spare--, grid->widths[i]++)
			if (!grid->widths[i] || grid->widths[i] >= (int)most)
				return spare;
	return spare;
}

static void fit(struct grid *grid, int window_width)
{
	size_t longest_name = 0;
	int spare = window_width, freed = 1;

	for (size_t i = 0; i < grid->list->table.count; i++) {
		grid->widths[i] = least_width(grid, i, window_width);
		spare -= grid->widths[i] + 1;
	}
	while (spare < 0 && freed) {
		freed = drop_column(grid);
		spare += freed;
	}
	if (grid->list->by != BY_THREAD)
		vec_each(row, &grid->list->rows)
			longest_name = max_u64(longest_name, text_width(row->summary.name));
	spare = widen(grid, TOP_NAME, min_u64(longest_name, LONGEST_NAME), spare);
	widen(grid, TOP_STATES, MAX_BAR_WIDTH, spare);
}

static void draw_titles(const struct grid *grid, struct pen pen)
{
	const struct list *list = grid->list;
	const char *arrow =
		list_is_rising(list) ? pen_glyph(&pen, "▴", "^") : pen_glyph(&pen, "▾", "v");

	for (size_t i = 0; i < list->table.count; i++) {
		const struct column *column = list->table.columns[i];
		bool sorted = column == list->sort;
		int padding = grid->widths[i] - (int)text_width(column->title);

		if (grid->widths[i])
			pen_printf(&pen, sorted ? INK_SORTED : INK_HEADER, "%*s%s%s%*s",
				   column->left ? 0 : padding, "", column->title,
				   sorted ? arrow : " ", column->left ? padding : 0, "");
	}
	pen_fill(&pen, INK_HEADER);
}

/* Nothing is dim, and a tenth of the interval or more has its state's colour. */
static enum ink ink_of(const struct cell *cell, const struct column *column)
{
	if (cell->type == CELL_NULL)
		return INK_DIM;
	if (cell->type != CELL_SHARE && cell->type != CELL_COUNT)
		return INK_PLAIN;
	if (!cell->value)
		return INK_DIM;
	if (cell->type == CELL_SHARE && cell->value >= cell->whole / 10)
		return ink_of_state(column->arg);
	return INK_PLAIN;
}

static void draw_row(const struct grid *grid, struct top_row row, struct pen pen, bool current)
{
	if (current)
		pen_fill(&(struct pen){ pen.screen, pen.y, pen.x, pen.end }, INK_CURSOR);
	for (size_t i = 0; i < grid->list->table.count; i++) {
		const struct column *column = grid->list->table.columns[i];

		if (!grid->widths[i])
			continue;
		row.bar_width = grid->widths[i];

		struct pen field = pen_take(&pen, grid->widths[i]);
		struct cell cell = column->get(&row, column->arg);
		struct label scratch;
		const char *text = cell_format(&cell, &scratch);
		enum ink ink = current ? INK_CURSOR : ink_of(&cell, column);

		if (is(grid, i, TOP_STATES)) {
			pen_bar(&field, text);
			pen_fill(&field, INK_PLAIN);
		} else if (column->left) {
			pen_write_name(&field, ink, text);
		} else {
			pen_write_right(&field, ink, text);
		}
		pen.x++;
	}
}

static void scroll_to_cursor(struct list *list, size_t page_rows)
{
	list->first_shown = min_u64(list->first_shown, sub_or_zero(list->rows.len, page_rows));
	list->first_shown = max_u64(list->first_shown, sub_or_zero(list->cursor + 1, page_rows));
	list->first_shown = min_u64(list->first_shown, list->cursor);
}

void grid_draw(struct top *top, int y, int end)
{
	struct list *list = &top->list;
	struct grid grid = { list };

	if (y >= end)
		return;
	top->page_rows = end - y - 1;
	scroll_to_cursor(list, (size_t)top->page_rows);
	grid.shown = min_u64((u64)top->page_rows, list->rows.len - list->first_shown);
	fit(&grid, screen_width(top->screen));
	top->hidden_columns = 0;
	for (size_t i = 0; i < list->table.count; i++)
		top->hidden_columns |= grid.widths[i] ? 0 : BIT(i);
	draw_titles(&grid, pen_at(top->screen, y++, 0));
	for (size_t i = list->first_shown; i < list->first_shown + grid.shown; i++)
		draw_row(&grid, list->rows.at[i], pen_at(top->screen, y++, 0), i == list->cursor);
	if (list->threads && !list->rows.len && y < end) {
		struct pen pen = pen_at(top->screen, y, 1);

		pen_write(&pen, INK_DIM, "No thread matches at the moment.");
	}
}
