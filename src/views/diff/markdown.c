/* A comparison as GitHub's Markdown, for a pull request or a job summary. */
#include "views/diff/report.h"

/* Names come from strangers: none may become markup, a link, a mention or a reference. */
static void print_escaped(FILE *file, const char *text)
{
	for (; *text; text++) {
		if (strchr("\\`*_[]<>|&~$#", *text))
			fputc('\\', file);
		fputc(*text, file);
		if (strchr("@#", *text) || starts_with(text, ":/") || starts_with(text, "w."))
			fputs("&#8203;", file); /* a space of no width */
	}
}

static void print_paragraph(FILE *file, const char *before, char *text, const char *after)
{
	if (text) {
		fputs(before, file);
		print_escaped(file, text);
		fprintf(file, "%s\n\n", after);
	}
	free(text);
}

/* Prints the titles if `change` is NULL. */
static void print_row(FILE *file, const struct table *table, const struct diff_change *change)
{
	for (size_t i = 0; i < table->count; i++) {
		const struct column *column = table->columns[i];
		struct cell cell =
			change ? column->get(change, column->arg) : cell_text(column->title);
		struct label scratch;

		fputs("| ", file);
		print_escaped(file, cell_format(&cell, &scratch));
		fputc(' ', file);
	}
	fputs("|\n", file);
}

static void print_table(FILE *file, const struct comparison *comparison, size_t top)
{
	struct table table = diff_table(comparison, FORMAT_TEXT);
	AUTO_VEC change_vec shown = diff_shown(comparison);
	size_t count = top ? min_u64(top, shown.len) : shown.len;

	if (!count)
		return;
	print_row(file, &table, NULL);
	for (size_t i = 0; i < table.count; i++)
		fputs(table.columns[i]->left ? "|---" : "|---:", file);
	fputs("|\n", file);
	for (size_t i = 0; i < count; i++)
		print_row(file, &table, &shown.at[i]);
	fputc('\n', file);
	if (count < shown.len)
		fprintf(file, "And %zu more; `--top 0` shows all.\n\n", shown.len - count);
}

void diff_print_markdown(FILE *file, const struct comparison *comparison, size_t top)
{
	print_paragraph(file, "**", diff_headline(comparison), "**");
	vec_each(cause, &comparison->causes)
		print_paragraph(file, "- ", diff_cause_text(comparison, cause), "");
	print_table(file, comparison, top);
	print_paragraph(file, "", diff_headcounts(comparison), "");
	print_paragraph(file, "", diff_heading(comparison), "");
	vec_each(note, &comparison->notes)
		print_paragraph(file, "> ", xstrdup(*note), "");
}
