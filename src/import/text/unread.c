#include "import/text/unread.h"

#include "import/text/line.h"

#define SHOWN_BYTES 160

/* A command line may name an event or a field too, but in quotes or in a comparison. */
static bool has_word(const char *text, const char *word)
{
	const char *found = strstr(text, word);

	return found && !strspn(found + strlen(word), "=/'\"");
}

bool unread_has_event(const char *text)
{
	static const char *const names[] = { "sched_switch:", "sched_waking:", "sched_wakeup:",
					     "sched_wakeup_new:", "sched_migrate_task:" };
	const char *first = strstr(text, "sched_");

	for (size_t i = 0; first && i < ARRAY_SIZE(names); i++) {
		if (has_word(first, names[i]))
			return true;
	}
	return has_word(text, "prev_state=");
}

bool unread_has_fields(const char *text)
{
	static const char *const fields[] = { "prev_pid=",   "next_pid=", "next_prio=",
					      "target_cpu=", "dest_cpu=", "PERF_RECORD_SWITCH" };

	if (starts_with(text, ". ") || starts_with(text, "... ") || strstr(text, "]: PERF_RECORD_"))
		return false; /* `perf script -D` dumps each record before it prints it */
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (has_word(text, fields[i]))
			return true;
	}
	return unread_has_event(text) || (strstr(text, "==>") && strchr(text, ']'));
}

static const char *missing_column(const char *text)
{
	const char *end = strchr(text, 0);
	struct line line;

	if (strstr(text, "/* sched_"))
		return "function_graph printed no times; set the tracefs option funcgraph-abstime "
		       "and read the trace again";
	if (!line_find_event(text, text, end, &line))
		return "the events have no times; print them again with `perf script -F +time`, or "
		       "with the tracefs option context-info";
	if (!strstr(text, "sched_"))
		return "the events have no names; print them again with `perf script -F +event`";
	if (line.payload == end)
		return "the events have no fields; print them again with `perf script -F +trace`";
	return NULL;
}

void unread_add(struct unread *unread, u64 number, const char *line)
{
	if (unread->count++)
		return;
	unread->first_number = number;
	unread->first_line = xstrndup(line, SHOWN_BYTES);
}

void unread_find_cause(struct unread *unread, const char *line)
{
	const char *type = strstr(line, "type: ");

	if (unread->cause)
		return;
	if (strstr(line, "sched_switch: {"))
		unread->cause = "this is babeltrace's text; pass the trace's folder instead";
	else if (strstr(line, "sch delay") || strstr(line, "Runtime ms") ||
		 strstr(line, " sched-in "))
		unread->cause =
			"this is a report of `perf sched`; pass the perf.data that it came from";
	else if (starts_with(line, "Event: sched_"))
		unread->cause = "this is a profile by `trace-cmd report`; pass the trace.dat that "
				"it came from";
	else if (type && type > line && is_digit(type[6]) &&
		 !type[6 + strspn(type + 6, "0123456789")])
		unread->cause = "the events have no fields; clear the tracefs options raw, hex and "
				"bin, and read the trace again";
}

struct error *unread_error(const struct unread *unread)
{
	if (unread->cause)
		return error_new("%s", unread->cause);
	if (!unread->count)
		return NULL;

	AUTO_FREE char *example = text_clean(unread->first_line);
	const char *cause = missing_column(unread->first_line);

	if (cause)
		return error_new("%s (line %llu: %s)", cause, unread->first_number, example);
	return error_new("no switch could be read; line %llu is in an unsupported syntax: %s",
			 unread->first_number, example);
}

void unread_note(const struct unread *unread, struct trace *trace)
{
	if (unread->count)
		trace_note(trace,
			   "Could not read %s that looked like scheduler events. The first is line "
			   "%llu: %s",
			   text_count(unread->count, "line").s, unread->first_number,
			   unread->first_line);
}
