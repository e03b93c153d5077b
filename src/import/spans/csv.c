/* Rows of name,tid,start_ns,end_ns. A header may put them in any order, among other columns. */
#include <ctype.h>

#include "base/text.h"
#include "import/spans/private.h"

enum { CSV_NAME, CSV_TID, CSV_START, CSV_END, CSV_COLUMNS };

static const char *const titles[] = { "name", "tid", "start_ns", "end_ns" };

struct csv_reader {
	FILE *file;
	const char *separators; /* all that are possible, until the first row of spans settles it */
	char separator[2];
	u64 line;
	strbuf bytes; /* the row's fields, each with a NUL */
	u32_vec starts;
	size_t columns[CSV_COLUMNS];
	bool ended_by_newline;
};

static int next_byte(struct csv_reader *csv)
{
	int byte = getc_unlocked(csv->file);

	if (byte == '\r' && (byte = getc_unlocked(csv->file)) != '\n') {
		ungetc(byte, csv->file);
		byte = '\n';
	}
	return byte;
}

static void end_field(struct csv_reader *csv)
{
	u32 start = csv->starts.at[csv->starts.len - 1];

	while (csv->bytes.len > start && csv->bytes.at[csv->bytes.len - 1] == ' ')
		csv->bytes.len--;
	vec_push(&csv->bytes, '\0');
	vec_push(&csv->starts, (u32)csv->bytes.len);
}

/* A quote opens only at the start of a field, or just after one that closed, where it is doubled.
 */
static struct error *read_row(struct csv_reader *csv)
{
	bool quoted = false, just_closed = false;
	int byte;

	csv->bytes.len = csv->starts.len = 0;
	vec_push(&csv->starts, 0);
	for (csv->line++; (byte = next_byte(csv)) != EOF && (quoted || byte != '\n');) {
		bool at_start = csv->bytes.len == csv->starts.at[csv->starts.len - 1];
		bool is_quote = byte == '"' && (quoted || at_start || just_closed);

		if (csv->bytes.len >= MAX_RECORD_BYTES)
			return error_new("the row is longer than 1 MiB; is a quote left open?");
		if (!quoted && byte && strchr(csv->separators, byte)) {
			csv->separator[0] = (char)byte;
			end_field(csv);
		} else if (is_quote ? just_closed : !(at_start && byte == ' ')) {
			vec_push(&csv->bytes, (char)byte);
		}
		csv->line += byte == '\n';
		just_closed = is_quote && quoted;
		quoted ^= is_quote;
	}
	end_field(csv);
	csv->starts.len--;
	csv->ended_by_newline = byte != EOF;
	return quoted ? error_new("a quote is never closed") : NULL;
}

static const char *field(const struct csv_reader *csv, size_t column)
{
	return column < csv->starts.len ? csv->bytes.at + csv->starts.at[column] : "";
}

/* "Start NS" will do for start_ns. */
static bool is_title(const char *text, const char *title)
{
	text += strspn(text, "# ");
	while (*title && (tolower((u8)*text) == *title || (*title == '_' && *text == ' ')))
		text++, title++;
	return !*title && !*text;
}

static bool take_header(struct csv_reader *csv)
{
	size_t columns[CSV_COLUMNS];

	for (size_t i = 0; i < CSV_COLUMNS; i++) {
		for (columns[i] = 0; !is_title(field(csv, columns[i]), titles[i]); columns[i]++)
			if (columns[i] == csv->starts.len)
				return false;
	}
	memcpy(csv->columns, columns, sizeof(columns));
	return true;
}

/* Digits, perhaps followed by a fraction of zero. */
static bool parse_whole(const char *text, u64 *number)
{
	char *end;

	*number = strtoull(text, &end, 10);
	if ((*end == '.' || *end == ',') && strlen(end) != strlen(".000"))
		end += 1 + strspn(end + 1, "0");
	return is_digit(*text) && !*end && *number != NEVER;
}

/* Returns the column that is wrong, or CSV_COLUMNS. An empty end is a span that never ended. */
static size_t parse_span(const struct csv_reader *csv, struct logged_span *span)
{
	u64 *numbers[] = { [CSV_TID] = &span->tid, &span->start_ns, &span->end_ns };
	bool unfinished =
		csv->columns[CSV_END] < csv->starts.len && !*field(csv, csv->columns[CSV_END]);

	*span = (struct logged_span){ .end_ns = NEVER };
	for (size_t i = CSV_TID; i < (unfinished ? CSV_END : CSV_COLUMNS); i++)
		if (!parse_whole(field(csv, csv->columns[i]), numbers[i]))
			return i;
	return CSV_COLUMNS;
}

static struct error *take_row(struct csv_reader *csv, struct span_log *log)
{
	bool begun = csv->separators == csv->separator;
	struct logged_span span;
	size_t wrong = parse_span(csv, &span);
	bool has_span = wrong == CSV_COLUMNS;

	if (has_span || take_header(csv))
		csv->separators = csv->separator;
	else if (!begun || csv->bytes.len == csv->starts.len || *field(csv, 0) == '#')
		return NULL; /* a title, an empty row or a comment */
	else if (csv->ended_by_newline || !log->facts.count)
		return error_new("%s is '%.40s'; write it as a whole number, with every digit and "
				 "nothing between them",
				 titles[wrong], field(csv, csv->columns[wrong]));
	else
		log->facts.cut_short = true;
	if (has_span && !csv->ended_by_newline && span.end_ns < span.start_ns && log->facts.count)
		log->facts.cut_short = true;
	else if (has_span)
		return span_log_add(log, field(csv, csv->columns[CSV_NAME]), span);
	return NULL;
}

struct error *span_log_read_csv(struct span_log *log, FILE *file)
{
	struct csv_reader csv = { file, ",;\t|", .columns = { 0, 1, 2, 3 } };
	struct error *error;

	do
		error = read_row(&csv) ?: take_row(&csv, log);
	while (!error && csv.ended_by_newline);
	vec_free(&csv.bytes);
	vec_free(&csv.starts);
	return error_context(error, "line %llu", csv.line);
}
