#include "import/text/frames.h"

#include "import/text/line.h"
#include "sym/kernel.h"

#define MAX_FRAME 1024
#define MAX_STACK (64U << 10)

/* `name` may go on with an offset, a symbol version or an address. */
static void append(strbuf *frames, const char *name, const char *end, bool kernel)
{
	static const char *const tails[] = { "+0x", "@", " (fff", " <fff" };

	if (!frames || frames->len > MAX_STACK ||
	    (kernel && !frames->len && kernel_is_tracer(name)))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(tails); i++)
		end = memmem(name, end - name, tails[i], strlen(tails[i])) ?: end;
	strbuf_printf(frames, "%s%.*s%s", frames->len ? "\n" : "",
		      (int)min_u64(end - name, MAX_FRAME), name, kernel ? "_[k]" : "");
}

/* The " (file)" that ends a frame of perf's, or `end`. */
static const char *find_file(const char *name, const char *end)
{
	for (const char *at = end - 2; end[-1] == ')' && at > name; at--) {
		if (at[-1] == ' ' && at[0] == '(' && strchr("/[i", at[1]))
			return at - 1;
	}
	return end;
}

/* "ffffffff9fe5b038 __schedule+0x4f8 ([kernel.kallsyms])", where -F can leave out the file. */
static bool read_perf_frame(const char *text, const char *end, strbuf *frames)
{
	size_t digits = strspn(text, "0123456789abcdef");

	if (!digits || digits > 16 || text[digits] != ' ')
		return false;

	const char *name = skip_blanks(text + digits), *file = find_file(name, end);

	/* An event's line can start with hexadecimal digits too, but it has a colon or a bar. */
	if (memmem(text, file - text, ": ", 2) ||
	    (file == end && (!frames || end[-1] == ':' || strstr(name, " |") || strchr(name, '='))))
		return false;

	bool kernel = (digits == 16 && starts_with(text, "ffff")) || starts_with(file, " ([kernel");

	if (!starts_with(name, "[unknown]") || !starts_with(file, " (/")) {
		append(frames, name, file, kernel);
		return true;
	}

	const char *base = strrchr(file, '/') + 1;
	struct label label = text_label("[%.*s]", (int)min_u64(end - 1 - base, 64), base);

	append(frames, label.s, strchr(label.s, 0), kernel);
	return true;
}

bool frames_read(const char *text, const char *end, strbuf *frames)
{
	if (!starts_with(text, "=> "))
		return read_perf_frame(text, end, frames);
	text = skip_blanks(text + 2);
	/* User frames are bare addresses. */
	if (*text != '<' && *text != '?' && *text != '/')
		append(frames, text, end, true);
	return true;
}
