/* A file that is replaced in one step, so that a reader never sees part of it. */
#pragma once

#include "base/error.h"

struct textfile;

/* Checks that `path` can be replaced, and leaves it as it is. */
MUST_USE struct error *textfile_open(const char *path, struct textfile **out);
/* The file is readable by everyone. After a failure it has its old content. */
MUST_USE struct error *textfile_replace(const struct textfile *file, const char *text, size_t size);
/* Whether this process, with the privileges that it has now, can write in the file's folder. */
bool textfile_is_writable(const struct textfile *file);
void textfile_close(struct textfile *file);
