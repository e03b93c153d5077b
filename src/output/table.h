/* One column table serves text, JSON and CSV. */
#pragma once

#include "base/text.h"
#include "output/json.h"
#include "output/output.h"

struct cell {
	enum cell_type {
		CELL_NULL,   /* a dash in text, null in JSON, empty in CSV */
		CELL_TEXT,   /* `text`: clean, and valid as long as the row */
		CELL_LABEL,  /* `label`: clean */
		CELL_COUNT,  /* `value` */
		CELL_SIGNED, /* `value`, as an s64 */
		CELL_TIME,   /* `value` in ns; scaled for people in text */
		CELL_SHARE,  /* `value` in ns; a percentage of `whole` in text */
		CELL_REAL,   /* `real` */
	} type;
	enum style style;
	union {
		const char *text;
		struct label label;
		double real;
		struct {
			u64 value;
			u64 whole;
		};
	};
};

static inline struct cell cell_null(void)
{
	return (struct cell){ .type = CELL_NULL };
}

static inline struct cell cell_text(const char *text)
{
	return text ? (struct cell){ .type = CELL_TEXT, .text = text } : cell_null();
}

static inline struct cell cell_label(struct label label)
{
	return (struct cell){ .type = CELL_LABEL, .label = label };
}

static inline struct cell cell_count(u64 count)
{
	return (struct cell){ .type = CELL_COUNT, .value = count };
}

/* A pid or tid, where 0 is unknown. */
static inline struct cell cell_id(u32 id)
{
	return id ? cell_count(id) : cell_null();
}

static inline struct cell cell_signed(s64 value)
{
	return (struct cell){ .type = CELL_SIGNED, .value = (u64)value };
}

/* UNKNOWN_NS gives a null, here and in a share. */
static inline struct cell cell_time(u64 ns)
{
	return ns == UNKNOWN_NS ? cell_null() : (struct cell){ .type = CELL_TIME, .value = ns };
}

static inline struct cell cell_share(u64 ns, u64 whole_ns)
{
	if (ns == UNKNOWN_NS)
		return cell_null();
	return (struct cell){ .type = CELL_SHARE, .value = ns, .whole = whole_ns };
}

static inline struct cell cell_real(double real)
{
	return (struct cell){ .type = CELL_REAL, .real = real };
}

/* The cell as a text table shows it. The result lives in `cell` or `scratch`. */
const char *cell_format(const struct cell *cell, struct label *scratch);
/* Ascending; nulls first. */
int cell_compare(const struct cell *a, const struct cell *b);

struct column {
	const char *key;   /* in JSON and CSV; NULL for a column that only text has */
	const char *title; /* in text; NULL for a column that only JSON and CSV have */
	struct cell (*get)(const void *row, int arg);
	int arg;
	bool left; /* aligned left in text, and cut when space is short */
	u8 width;  /* in a streamed text table, which cannot look ahead */
	u8 spare;  /* if text is too wide, columns go in falling order of this; 0 always stays */
};

enum { MAX_COLUMNS = 48 };

/* The columns that a report has chosen, in order. */
struct table {
	const struct column *columns[MAX_COLUMNS];
	size_t count;
};

void table_add(struct table *table, const struct column *column);
void table_add_all(struct table *table, const struct column *columns, size_t count);

/* An array of rows. */
struct rows {
	const void *first;
	size_t count;
	size_t size; /* of one */
};

#define ROWS_OF(vec) ((struct rows){ (vec)->at, (vec)->len, sizeof(*(vec)->at) })

/* Aligned text, fitted to the width. Past `limit` rows (0: none) a line says how to see the rest.
 */
void table_print_text(const struct table *table, const struct output *out, struct rows rows,
		      size_t limit);
void table_print_csv(const struct table *table, const struct output *out, struct rows rows);

/* Row by row, for endless streams: fixed-width text, CSV, or one JSON object per line. */
void table_stream_header(const struct table *table, const struct output *out);
void table_stream_row(const struct table *table, const struct output *out, const void *row);

/* A row as an object, to which a view may add. The caller owns it. */
struct json_object *table_json_row(const struct table *table, const void *row);
/* UNKNOWN_NS and NULL give a null. `text` is clean. */
void json_add_count(struct json_object *object, const char *key, u64 count);
void json_add_string(struct json_object *object, const char *key, const char *text);
/* Prints a value, or null for NULL, without a newline, and releases it. */
void json_print(FILE *file, struct json_object *value);
