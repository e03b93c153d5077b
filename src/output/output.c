#include "output/output.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

const char *output_style(const struct output *out, enum style style)
{
	static const char *const escapes[] = {
		[STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m",  [STYLE_DIM] = "\033[2m",
		[STYLE_GOOD] = "\033[32m", [STYLE_WARN] = "\033[33m", [STYLE_BAD] = "\033[1;31m",
	};

	return out->color ? escapes[style] : "";
}

/* The bytes of `text` that make a line of at most `columns`; a longer word stays whole. */
static size_t line_length(const char *text, size_t columns)
{
	size_t length = text_fit(text, columns);

	while (length && text[length] && text[length] != ' ')
		length--;
	return length ? length : strcspn(text, " ");
}

void output_paragraph(const struct output *out, const char *prefix, const char *text)
{
	size_t indent = text_width(prefix);
	size_t columns = max_u64(sub_or_zero(min_u64(out->width, 120), indent), 20);

	fputs(prefix, out->file);
	for (;;) {
		size_t length = line_length(text, columns);

		fprintf(out->file, "%.*s\n", (int)length, text);
		text += length + strspn(text + length, " ");
		if (!*text)
			return;
		fprintf(out->file, "%*s", (int)indent, "");
	}
}

void output_bold(const struct output *out, const char *text)
{
	fputs(output_style(out, STYLE_BOLD), out->file);
	output_paragraph(out, "", text);
	fputs(output_style(out, STYLE_PLAIN), out->file);
}

struct error *output_flush(const struct output *out)
{
	if (!fflush(out->file) && !ferror(out->file))
		return NULL;

	/* The stream keeps no errno from an earlier write, but a further one fails the same way. */
	errno = EIO;
	fputc('\n', out->file);
	fflush(out->file);
	return error_errno(errno, "cannot write the report");
}
