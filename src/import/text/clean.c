/* Undoes what mail, editors, browsers and terminals do to a line. */
#include "import/text/line.h"

static void blank_out(char *at, char *end, char c)
{
	while ((at = memchr(at, c, end - at)))
		*at++ = ' ';
}

/* A thread's name may hold an escape sequence too, but hardly those that grep and its kin write. */
static bool is_coloured(const char *at)
{
	return (at = strchr(at, '\033')) &&
	       (strstr(at, "\033[K") || strstr(at, "\033[m") || strstr(at, "\033[0m\033["));
}

static char *strip_colours(char *at, const char *end)
{
	char *to = at;

	while (at < end) {
		size_t length = starts_with(at, "\033[") ? 2 + strspn(at + 2, "0123456789;") : 0;

		if (length && (at[length] == 'm' || at[length] == 'K'))
			at += length + 1;
		else
			*to++ = *at++;
	}
	return to;
}

static char *replace_no_break_spaces(char *at, const char *end)
{
	char *to = at;

	for (; at < end; at++) {
		bool found = at[0] == '\xc2' && at + 1 < end && at[1] == '\xa0';

		*to++ = found ? ' ' : *at;
		at += found;
	}
	return to;
}

char *line_clean(char **start, char *end)
{
	char *at = *start;

	blank_out(at, end, '\t');
	blank_out(at, end, 0);
	*end = 0;
	if (is_coloured(at))
		end = strip_colours(at, end);
	if (memchr(at, '\xa0', end - at))
		end = replace_no_break_spaces(at, end);
	while (end > at && (end[-1] == ' ' || end[-1] == '\r'))
		end--;
	*end = 0;
	if (starts_with(at, "\xef\xbb\xbf"))
		at += 3;
	while (*at == ' ' || *at == '>')
		at++;
	*start = at;
	return end;
}
