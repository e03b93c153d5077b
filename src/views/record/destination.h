/* Where a recording is written. A file that is there already is touched only once tracing works. */
#pragma once

#include "base/error.h"

struct destination {
	int fd;
	char *path;	 /* of the regular file that it will be; NULL for a pipe or a device */
	char *name;	 /* in `folder`, which is open only if there is a name */
	int folder;	 /* held open, so that the path is resolved once */
	char *temporary; /* the file's name until it is published */
};

bool destination_is_stdout(const char *path);

/*
 * "-" takes over standard output, and sends what a command prints there to standard error. `input`,
 * which may be NULL, is a file that must not be replaced. Close the destination even on failure.
 */
MUST_USE struct error *destination_open(struct destination *destination, const char *path,
					const char *input);
/* Gives the file its name, first renaming an earlier one to NAME.old. */
MUST_USE struct error *destination_publish(struct destination *destination);
/* Removes a file that was never published. */
MUST_USE struct error *destination_close(struct destination *destination);
