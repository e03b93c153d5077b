/* Parses the command line by the option tables of a view. */
#pragma once

#include "session/view.h"

/* Shared options, and the set that each belongs to. */
struct option_set {
	u32 takes;	     /* a view that takes any of these has the options */
	const char *heading; /* starts a new part of the help, or NULL */
	const struct option_spec *options;
};

/* Ends with an entry that has no options. */
extern const struct option_set shared_options[];

/* Ends with NULL. */
extern const struct view *const all_views[];
/* NULL if there is none of that name, which may be NULL. */
const struct view *options_find_view(const char *name);

/*
 * Fills in `settings` and `config` from the arguments after the view's name. Sets `*help` instead
 * if that was asked for. Release the results with options_free, also after an error.
 */
MUST_USE struct error *options_parse(const struct view *view, int argc, char **argv,
				     struct settings *settings, void *config, bool *help);
void options_free(const struct view *view, struct settings *settings, void *config);
