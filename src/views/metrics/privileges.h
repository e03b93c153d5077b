/* Gives up, for good, what a running capture no longer needs. */
#pragma once

#include "views/metrics/textfile.h"

/* What the process still has to do. */
struct duties {
	const char *backend;		 /* keep this capture going */
	const struct textfile *textfile; /* replace this file, or NULL */
};

/*
 * Capabilities belong to threads, so call it before starting any. Sets `*left` to words such as
 * "as nobody, with no capabilities", which the caller frees.
 */
MUST_USE struct error *privileges_drop(const struct duties *duties, char **left);
