/*
 * Keeps rows in order behind one whose wording depends on what comes later: the row of a slice that
 * ends on a futex, which is a timed sleep if the wait times out.
 */
#pragma once

#include "base/vec.h"

/* Set `out`, and zero the rest. */
struct held_rows {
	FILE *out;
	VEC(struct held_row) rows;
	size_t first;  /* the place of the first that has not been written */
	u64 dropped;   /* rows that have left `rows` */
	size_t bytes;  /* of those not yet written */
	FILE *scratch; /* over the next two */
	char *buffer;
	size_t length;
};

/* Where to print a row: `out` if it is settled and none is held. Take it with held_rows_take. */
FILE *held_rows_file(struct held_rows *held, bool settled);
/* What was printed to that file, or NULL if it was `out`. */
char *held_rows_take(struct held_rows *held, FILE *file);
/* Takes over both. `other` is NULL for a row that is settled. Returns the row's number. */
u64 held_rows_add(struct held_rows *held, u64 time_ns, char *text, char *other);
void held_rows_settle(struct held_rows *held, u64 number, bool use_other);
/* Stops waiting for the rows up to that time, and writes them as they are. */
void held_rows_release(struct held_rows *held, u64 until_ns);
/* Writes all that is left. */
void held_rows_free(struct held_rows *held);
