/* Counts the lines that look like scheduler events but cannot be read, and works out why. */
#pragma once

#include "import/trace.h"

/* A zeroed one is empty. */
struct unread {
	u64 count;
	u64 first_number;
	char *first_line;
	const char *cause; /* what to say if no switch is found, or NULL */
};

/* Whether the text has the name or the fields of a scheduler event. */
bool unread_has_fields(const char *text);
/* Whether the text has the name of a scheduler event, or a switch's state. */
bool unread_has_event(const char *text);

void unread_add(struct unread *unread, u64 number, const char *line);
/* Recognises a line of some output that holds no usable events. */
void unread_find_cause(struct unread *unread, const char *line);

/* Why no switch was read, or NULL if these lines do not say. */
MUST_USE struct error *unread_error(const struct unread *unread);
void unread_note(const struct unread *unread, struct trace *trace);
