/* Where a report goes, and in what form. */
#pragma once

#include "base/error.h"

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV };

struct output {
	FILE *file;
	enum format format;
	bool is_terminal;
	bool color;
	size_t width; /* the terminal's, or 100 */
};

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_GOOD, STYLE_WARN, STYLE_BAD };

/* The escape sequence that switches to `style`; empty without colour. */
const char *output_style(const struct output *out, enum style style);

/* Prints clean text wrapped at spaces to the width. Later lines are indented as far as `prefix`. */
void output_paragraph(const struct output *out, const char *prefix, const char *text);
void output_bold(const struct output *out, const char *text);

/* Flushes, and reports a write that failed since the start. A closed pipe has errnum EPIPE. */
MUST_USE struct error *output_flush(const struct output *out);
