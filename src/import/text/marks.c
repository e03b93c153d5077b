/* Finds an application's own events among the lines of a trace. */
#include "import/text/line.h"

/*
 * ftrace names a marker's event after the function that wrote it, or "0" without symbols. The
 * other tools call it "print", and show that function before the text.
 */
const char *line_find_marker(const struct line *line)
{
	const char *colon = memchr(line->event, ':', line->event_length);
	const char *name = colon ? colon + 1 : line->event, *text = line->payload;

	if (line->bare_marker)
		return line->event;
	if (!starts_with(name, "tracing_mark_write") && !starts_with(name, "print:") &&
	    !starts_with(name, "0:"))
		return NULL;
	if (!text[0] || !text[1] || text[1] == '|')
		return text;
	if (starts_with(text, "ip="))
		return (text = strstr(text, " buf=")) ? text + strlen(" buf=") : NULL;
	text = strchrnul(text, ' ');
	return text[-1] == ':' ? skip_blanks(text) : NULL;
}

/* Without perf's "probe_app:", a probe is known by the address that starts its payload. */
bool line_is_probe(const struct line *line)
{
	const char *text = line->payload;

	if (line->perf)
		return starts_with(line->event, "probe") || starts_with(line->event, "sdt_");
	if (*text != '(')
		return starts_with(text, "__probe_");

	size_t length = strcspn(++text, " )");

	return text[length] && (memmem(text, length, "0x", 2) ||
				(length >= 4 && strspn(text, "0123456789abcdef") == length));
}
