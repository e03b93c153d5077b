/*
 * Two layouts of ftrace that share no columns with the usual one:
 *
 *   function_graph     seconds |  cpu)  comm-tid |  flags | duration |  (event: payload)
 *   latency, verbose   comm tid cpu flags preempt index [microseconds] 1.234ms (+0.1ms): event: ...
 *
 * function_graph writes the event as a C comment, and can leave out any column.
 */
#include <stdlib.h>

#include "import/text/line.h"

static void start_line(struct line *line, const char *text, const char *end)
{
	*line = (struct line){ .task = text, .end = end, .tid = TID_NONE, .cpu = CPU_NONE };
}

/* Reads the time, which is absolute in seconds or relative in microseconds. */
static const char *read_graph_time(struct line *line, const char *text)
{
	const char *bar = strchrnul(text, '|'), *point = text + strspn(text, "0123456789");

	if (*bar && point > text && *point == '.' &&
	    line_read_seconds(line, point, point + 1 + strspn(point + 1, "0123456789")))
		return skip_blanks(bar + 1);
	if (point == text || point - text > 12 || !starts_with(point, " us |"))
		return NULL;
	line->time_ns = NS_PER_S + strtoull(text, NULL, 10) * NS_PER_US;
	return skip_blanks(bar + 1);
}

/* A column after the CPU's holds the task, the flags or a duration. */
static void read_graph_column(struct line *line, const char *at, const char *end)
{
	const char *digits;

	while (end > at && end[-1] == ' ')
		end--;
	for (digits = end; digits > at && is_digit(digits[-1]);)
		digits--;
	if (digits > at && digits < end && digits[-1] == '-')
		line->tid = min_u64(strtoull(digits, NULL, 10), TID_FOREIGN);
	else if (line_is_flags(at, end))
		line_read_flags(line, at, end);
}

bool line_read_graph(const char *text, char *end, struct line *line)
{
	const char *comment = strstr(text, "/* "), *at;
	char *after;

	start_line(line, text, end);
	if (!comment || end - comment < 6 || strcmp(end - 3, " */") != 0 ||
	    !(at = read_graph_time(line, text)) || at > comment)
		return false;

	u64 cpu = strtoull(at, &after, 10);

	if (after > at && *after == ')') {
		line->cpu = min_u64(cpu, MAX_CPUS);
		at = skip_blanks(after + 1);
	}
	for (const char *bar; (bar = memchr(at, '|', comment - at)); at = skip_blanks(bar + 1))
		read_graph_column(line, at, bar);
	line->end = end - 3;
	end[-3] = 0;
	line_read_event(line, skip_blanks(comment + 3));
	/* A marker is shown without the name of an event. */
	line->bare_marker = line->event + line->event_length == line->end ||
			    line->event[line->event_length] != ':';
	return true;
}

bool line_read_verbose(const char *text, const char *end, struct line *line)
{
	const char *colon = strstr(text, "ms): "), *at = colon;
	char *rest;

	start_line(line, text, end);
	/* Step back over the eight columns that follow the name. */
	for (int column = 0; at && column < 8; column++) {
		while (at > text && at[-1] == ' ')
			at--;
		at = memrchr(text, ' ', at - text);
	}
	if (!at)
		return false;
	line->tid = min_u64(strtoull(at, &rest, 10), TID_FOREIGN);
	line->cpu = min_u64(strtoull(rest, &rest, 10), MAX_CPUS);
	line->context = tracepoint_context(strtoull(rest, &rest, 10));
	if (!(at = memchr(rest, '[', sub_or_zero(colon - text, rest - text))))
		return false;
	line->time_ns = NS_PER_S + strtoull(at + 1, &rest, 16) * NS_PER_US;
	line_read_event(line, skip_blanks(colon + strlen("ms): ")));
	return *rest == ']';
}
