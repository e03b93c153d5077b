/* Command lines that parse, or nearly do, but are unlikely to mean what they say. */
#pragma once

#include "session/view.h"

/* The error for a word that is neither an option nor part of a command. */
MUST_USE struct error *slips_stray_word(const struct view *view, const struct settings *settings,
					const char *word);
/* Refuses to let any view but `record` write to a trace, or to a name that only a recording has. */
MUST_USE struct error *slips_check_output(const struct view *view, const char *option,
					  const char *path);

/* These print a hint on standard error, and the run goes ahead. */
void slips_hint_settings(const struct view *view, const struct settings *settings);
void slips_hint_cpus(const u32_vec *cpus);
