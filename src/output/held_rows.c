#include "output/held_rows.h"

#include <string.h>

enum { MAX_HELD_BYTES = 8 << 20 };

struct held_row {
	u64 time_ns;
	char *text;
	char *other;
};

FILE *held_rows_file(struct held_rows *held, bool settled)
{
	if (settled && held->first == held->rows.len)
		return held->out;
	if (!held->scratch)
		held->scratch = open_memstream(&held->buffer, &held->length);
	return held->scratch ? held->scratch : held->out;
}

char *held_rows_take(struct held_rows *held, FILE *file)
{
	if (file == held->out)
		return NULL;
	fflush(file);

	char *text = xstrndup(held->buffer, held->length);

	rewind(file);
	return text;
}

void held_rows_release(struct held_rows *held, u64 until_ns)
{
	for (; held->first < held->rows.len; held->first++) {
		struct held_row *row = &held->rows.at[held->first];

		if (row->other && row->time_ns > until_ns && held->bytes < MAX_HELD_BYTES)
			break;
		fputs(row->text, held->out);
		held->bytes -= strlen(row->text);
		free(row->text);
		free(row->other);
	}
	if (!held->first || held->first < held->rows.len / 2)
		return;
	held->rows.len -= held->first;
	memmove(held->rows.at, held->rows.at + held->first,
		held->rows.len * sizeof(struct held_row));
	held->dropped += held->first;
	held->first = 0;
}

u64 held_rows_add(struct held_rows *held, u64 time_ns, char *text, char *other)
{
	u64 number = held->dropped + held->rows.len;

	vec_push(&held->rows, (struct held_row){ time_ns, text, other });
	held->bytes += strlen(text);
	held_rows_release(held, 0);
	return number;
}

void held_rows_settle(struct held_rows *held, u64 number, bool use_other)
{
	if (number < held->dropped + held->first)
		return;

	struct held_row *row = &held->rows.at[number - held->dropped];

	if (use_other) {
		held->bytes += strlen(row->other) - strlen(row->text);
		free(row->text);
		row->text = TAKE(row->other);
	}
	free(TAKE(row->other));
	held_rows_release(held, 0);
}

void held_rows_free(struct held_rows *held)
{
	held_rows_release(held, NEVER);
	vec_free(&held->rows);
	if (held->scratch)
		fclose(held->scratch);
	free(held->buffer);
}
