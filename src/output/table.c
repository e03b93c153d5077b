#include "output/table.h"

#include <math.h>
#include <string.h>

enum { GAP = 2, LEAST_NAME_WIDTH = 15 };

const char *cell_format(const struct cell *cell, struct label *scratch)
{
	switch (cell->type) {
	case CELL_TEXT:
		return cell->text;
	case CELL_LABEL:
		return cell->label.s;
	case CELL_COUNT:
		*scratch = text_number(cell->value);
		break;
	case CELL_SIGNED:
		*scratch = text_label("%lld", (s64)cell->value);
		break;
	case CELL_TIME:
		*scratch = text_time(cell->value);
		break;
	case CELL_SHARE:
		*scratch = text_share(cell->value, cell->whole);
		break;
	case CELL_REAL:
		*scratch = text_label("%.*f", fabs(cell->real) < 10 ? 2 : fabs(cell->real) < 100,
				      cell->real);
		break;
	default:
		return "-";
	}
	return scratch->s;
}

static bool is_text(const struct cell *cell)
{
	return cell->type == CELL_TEXT || cell->type == CELL_LABEL;
}

int cell_compare(const struct cell *a, const struct cell *b)
{
	struct label scratch[2];

	if (is_text(a) && is_text(b))
		return strcmp(cell_format(a, &scratch[0]), cell_format(b, &scratch[1]));
	if (a->type != b->type || a->type == CELL_NULL)
		return COMPARE(a->type, b->type);
	if (a->type == CELL_REAL)
		return COMPARE(a->real, b->real);
	if (a->type == CELL_SIGNED)
		return COMPARE((s64)a->value, (s64)b->value);
	return COMPARE(a->value, b->value);
}

void table_add(struct table *table, const struct column *column)
{
	if (table->count == MAX_COLUMNS)
		abort();
	table->columns[table->count++] = column;
}

void table_add_all(struct table *table, const struct column *columns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		table_add(table, &columns[i]);
}

static const void *row_at(struct rows rows, size_t index)
{
	return (const char *)rows.first + index * rows.size;
}

/* The width of each column of a text table; 0 for one that is left out. */
struct layout {
	size_t widths[MAX_COLUMNS];
	size_t gap;
	bool cut; /* text wider than its column is shortened, instead of pushing the rest along */
};

static size_t line_width(const struct table *table, const struct layout *layout)
{
	size_t width = 0;

	for (size_t i = 0; i < table->count; i++)
		width += layout->widths[i] ? layout->widths[i] + layout->gap : 0;
	return sub_or_zero(width, layout->gap);
}

static bool drop_a_column(const struct table *table, struct layout *layout)
{
	size_t *width = NULL;
	u8 most = 1;

	for (size_t i = 0; i < table->count; i++)
		if (layout->widths[i] && table->columns[i]->spare >= most) {
			most = table->columns[i]->spare;
			width = &layout->widths[i];
		}
	if (width)
		*width = 0;
	return width;
}

static void narrow_names(const struct table *table, struct layout *layout, size_t limit,
			 size_t least)
{
	for (size_t i = 0; i < table->count; i++)
		if (table->columns[i]->left && layout->widths[i] > least)
			layout->widths[i] -= min_u64(layout->widths[i] - least,
						     sub_or_zero(line_width(table, layout), limit));
}

static void fit(const struct table *table, struct layout *layout, size_t limit)
{
	narrow_names(table, layout, limit, 3 * (size_t)LEAST_NAME_WIDTH);
	while (line_width(table, layout) > limit && drop_a_column(table, layout))
		;
	if (line_width(table, layout) > limit)
		layout->gap = 1;
	narrow_names(table, layout, limit, LEAST_NAME_WIDTH);
}

static void pad(FILE *file, size_t count)
{
	while (count--)
		fputc_unlocked(' ', file);
}

/* A path is told apart by its end, anything else by its start. */
static void print_cut(FILE *file, const char *text, size_t width)
{
	size_t excess = text_width(text) + 2 - width;

	if (text[0] == '/')
		fprintf(file, "..%s", text + text_fit(text, excess));
	else
		fprintf(file, "%.*s..", (int)text_fit(text, width - 2), text);
}

/* Prints the titles if `row` is NULL. */
static void print_line(const struct table *table, const struct output *out,
		       const struct layout *layout, const void *row)
{
	size_t owed = 0;

	for (size_t i = 0; i < table->count; i++) {
		const struct column *column = table->columns[i];
		struct label scratch;

		if (!layout->widths[i])
			continue;

		struct cell cell = row ? column->get(row, column->arg) : cell_text(column->title);
		enum style style = row ? cell.style : STYLE_BOLD;
		const char *text = cell_format(&cell, &scratch);
		size_t width = text_width(text), slack = sub_or_zero(layout->widths[i], width);

		owed += column->left && width ? 0 : slack;
		if (width) {
			pad(out->file, owed);
			owed = column->left ? slack : 0;
		}
		if (style && out->color)
			fputs(output_style(out, style), out->file);
		if (layout->cut && width > layout->widths[i])
			print_cut(out->file, text, layout->widths[i]);
		else
			fputs_unlocked(text, out->file);
		if (style && out->color)
			fputs(output_style(out, STYLE_PLAIN), out->file);
		owed += layout->gap;
	}
	fputc_unlocked('\n', out->file);
}

void table_print_text(const struct table *table, const struct output *out, struct rows rows,
		      size_t limit)
{
	size_t shown = limit ? min_u64(limit, rows.count) : rows.count;
	struct layout layout = { .gap = GAP, .cut = true };

	for (size_t i = 0; i < table->count; i++) {
		const struct column *column = table->columns[i];

		layout.widths[i] = column->title ? text_width(column->title) : 0;
		for (size_t row = 0; column->title && row < shown; row++) {
			struct cell cell = column->get(row_at(rows, row), column->arg);
			struct label scratch;

			layout.widths[i] =
				max_u64(layout.widths[i], text_width(cell_format(&cell, &scratch)));
		}
	}
	fit(table, &layout, out->width);
	print_line(table, out, &layout, NULL);
	for (size_t row = 0; row < shown; row++)
		print_line(table, out, &layout, row_at(rows, row));
	if (shown < rows.count)
		fprintf(out->file, "%s... and %zu more; --top 0 shows all%s\n",
			output_style(out, STYLE_DIM), rows.count - shown,
			output_style(out, STYLE_PLAIN));
}

static void print_csv_text(FILE *file, const char *text)
{
	/* A spreadsheet would run these as formulas. */
	bool formula = text[0] && strchr("=+-@", text[0]);
	bool quoted = formula || strpbrk(text, ",;\"\n") || text[0] == ' ';

	fputs(formula ? "\"'" : quoted ? "\"" : "", file);
	for (; *text; text++) {
		if (*text == '"')
			fputc_unlocked('"', file);
		fputc_unlocked(*text, file);
	}
	fputs(quoted ? "\"" : "", file);
}

/* Prints the keys if `row` is NULL. */
static void print_csv_line(const struct table *table, FILE *file, const void *row)
{
	const char *separator = "";

	for (size_t i = 0; i < table->count; i++) {
		const struct column *column = table->columns[i];
		struct label scratch;

		if (!column->key)
			continue;

		struct cell cell = row ? column->get(row, column->arg) : cell_text(column->key);

		fputs_unlocked(separator, file);
		separator = ",";
		if (is_text(&cell))
			print_csv_text(file, cell_format(&cell, &scratch));
		else if (cell.type == CELL_REAL)
			fprintf(file, "%.9g", cell.real);
		else if (cell.type == CELL_SIGNED)
			fprintf(file, "%lld", (s64)cell.value);
		else if (cell.type != CELL_NULL)
			fputs_unlocked(text_number(cell.value).s, file);
	}
	fputc_unlocked('\n', file);
}

void table_print_csv(const struct table *table, const struct output *out, struct rows rows)
{
	print_csv_line(table, out->file, NULL);
	for (size_t row = 0; row < rows.count; row++)
		print_csv_line(table, out->file, row_at(rows, row));
}

static struct json_object *json_of(const struct cell *cell)
{
	struct label scratch;

	if (is_text(cell))
		return json_object_new_string(cell_format(cell, &scratch));
	if (cell->type == CELL_REAL)
		return isfinite(cell->real) ? json_object_new_double_s(
						      cell->real, text_label("%.9g", cell->real).s)
					    : NULL;
	if (cell->type == CELL_SIGNED)
		return json_object_new_int64((s64)cell->value);
	return cell->type == CELL_NULL ? NULL : json_object_new_uint64(cell->value);
}

struct json_object *table_json_row(const struct table *table, const void *row)
{
	struct json_object *object = json_object_new_object();

	for (size_t i = 0; i < table->count; i++) {
		const struct column *column = table->columns[i];

		if (!column->key)
			continue;

		struct cell cell = column->get(row, column->arg);

		json_object_object_add(object, column->key, json_of(&cell));
	}
	return object;
}

void json_add_count(struct json_object *object, const char *key, u64 count)
{
	json_object_object_add(object, key,
			       count == UNKNOWN_NS ? NULL : json_object_new_uint64(count));
}

void json_add_string(struct json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, text ? json_object_new_string(text) : NULL);
}

void json_print(FILE *file, struct json_object *value)
{
	fputs(json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN |
							    JSON_C_TO_STRING_NOSLASHESCAPE),
	      file);
	json_object_put(value);
}

/* Building an object first would cost several times as much, which a long stream cannot afford. */
static void print_json_line(const struct table *table, FILE *file, const void *row)
{
	const char *opening = "{\"";

	for (size_t i = 0; i < table->count; i++) {
		const struct column *column = table->columns[i];
		struct label scratch;

		if (!column->key)
			continue;

		struct cell cell = column->get(row, column->arg);
		const char *text = is_text(&cell) ? cell_format(&cell, &scratch) : NULL;

		fputs_unlocked(opening, file);
		fputs_unlocked(column->key, file);
		fputs_unlocked("\":", file);
		opening = ",\"";
		if (text && !strpbrk(text, "\"\\\n\t")) {
			fputc_unlocked('"', file);
			fputs_unlocked(text, file);
			fputc_unlocked('"', file);
		} else if (cell.type == CELL_COUNT || cell.type == CELL_TIME) {
			fputs_unlocked(text_number(cell.value).s, file);
		} else {
			json_print(file, json_of(&cell));
		}
	}
	fputs_unlocked("}\n", file);
}

static void stream_line(const struct table *table, const struct output *out, const void *row)
{
	struct layout layout = { .gap = GAP };

	if (out->format == FORMAT_CSV) {
		print_csv_line(table, out->file, row);
		return;
	}
	for (size_t i = 0; i < table->count; i++)
		if (table->columns[i]->title)
			layout.widths[i] =
				max_u64(table->columns[i]->width, strlen(table->columns[i]->title));
	fit(table, &layout, out->width);
	print_line(table, out, &layout, row);
}

void table_stream_header(const struct table *table, const struct output *out)
{
	if (out->format != FORMAT_JSON)
		stream_line(table, out, NULL);
}

void table_stream_row(const struct table *table, const struct output *out, const void *row)
{
	if (out->format == FORMAT_JSON)
		print_json_line(table, out->file, row);
	else
		stream_line(table, out, row);
}
