/* The columns of a line of ftrace, trace-cmd report or perf script, and the event after them. */
#pragma once

#include "base/text.h"
#include "import/tracepoint.h"

/* Points into the line. */
struct line {
	u64 time_ns;
	bool counts_ticks; /* the time was a bare integer */
	bool perf;	   /* the task is written as perf does it */
	const char *task;  /* the start of the line */
	const char *time;
	const char *event;
	size_t event_length;
	const char *payload;
	const char *end;

	/* After line_read_columns: */
	u32 tid; /* or TID_NONE */
	u32 pid;
	u16 cpu;
	u8 context;
	size_t comm_length;
};

/* `text` has no blanks at either end, and a NUL at `end`. Finds the next time at or after `from`.
 */
bool line_find_event(const char *text, const char *from, const char *end, struct line *line);
/* Reads what stands before the time. */
bool line_read_columns(struct line *line);

/* These fill in a blank tracepoint from the text after the event's name. */
bool payload_read(const struct line *line, struct tracepoint *tp);
/* Sets the kind too. For the records that perf script shows by name, such as PERF_RECORD_SWITCH. */
bool payload_read_record(const struct line *line, struct tracepoint *tp);

static inline const char *skip_blanks(const char *at)
{
	while (*at == ' ')
		at++;
	return at;
}
