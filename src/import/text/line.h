/* The columns of a line of ftrace, trace-cmd report or perf script, and the event after them. */
#pragma once

#include "base/text.h"
#include "import/tracepoint.h"

/* Points into the line. */
struct line {
	u64 time_ns;
	bool counts_ticks; /* the time was a bare integer */
	bool perf;	   /* the task is written as perf does it */
	bool bare_marker;  /* `event` is the text of a marker */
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
	bool blank_flags; /* no flag is set, not even that for disabled interrupts */
	size_t comm_length;
};

/* Moves `*start` past any indentation and quoting. Returns the new end, and writes a NUL there. */
char *line_clean(char **start, char *end);

/* Finds the next time at or after `from` in a cleaned line, and the event that follows it. */
bool line_find_event(const char *text, const char *from, const char *end, struct line *line);
/* Reads the columns before the time. */
bool line_read_columns(struct line *line);

/* Each of these does the work of both for one rarer layout of ftrace. */
bool line_read_graph(const char *text, char *end, struct line *line);
bool line_read_verbose(const char *text, const char *end, struct line *line);

/* The parts that all layouts share. */
bool line_read_seconds(struct line *line, const char *point, const char *end);
void line_read_event(struct line *line, const char *at);
bool line_is_flags(const char *flags, const char *end);
void line_read_flags(struct line *line, const char *flags, const char *end);

/* The text that an application wrote to trace_marker, or NULL for any other event. */
const char *line_find_marker(const struct line *line);
bool line_is_probe(const struct line *line);

/* Fills in a blank tracepoint from the payload. Returns the text that is left over, or NULL. */
const char *payload_read(const struct line *line, struct tracepoint *tp);
/* Sets the kind too. For the records that perf script shows by name, such as PERF_RECORD_SWITCH. */
bool payload_read_record(const struct line *line, struct tracepoint *tp);

static inline const char *skip_blanks(const char *at)
{
	while (*at == ' ')
		at++;
	return at;
}
