/* Small helpers over file descriptors. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Reads a small file, such as one in /proc, as a string. Returns its length, or -errno. */
ssize_t file_read_at(int dir_fd, const char *path, char *buffer, size_t size);
/* The same for an absolute path made from a format, without trailing white space. */
PRINTF(3, 4) ssize_t file_read(char *buffer, size_t size, const char *format, ...);

/* Whether both paths, which may be NULL or "-" for standard input, lead to one regular file. */
bool file_is_same(const char *a, const char *b);

/* Whether `count` more files could be opened. */
bool file_can_open(u32 count);
/* Raises the limit on open files as far as allowed, and returns it. Children inherit that. */
u64 file_raise_limit(void);

/* Writes everything. Returns 0 or -errno. */
int file_write_all(int fd, const void *data, size_t size);

/*
 * Opens `path` for writing, creating it with `mode` but not truncating it. Refuses a path that
 * leads through a symbolic link of another user, who could aim it at any file of ours.
 */
MUST_USE struct error *file_open_output(const char *path, mode_t mode, int *fd);
/*
 * The same check, for a path that will be renamed onto. `*folder` holds its last component, or is
 * -errno. Work through that, because the path may change. `name` may be NULL; the caller frees.
 */
MUST_USE struct error *file_open_parent(const char *path, int *folder, char **name);
/* The check alone. */
MUST_USE struct error *file_check_links(const char *path);
/* With the same check. One that exists already will do. */
MUST_USE struct error *file_make_folder(const char *path);
/* Empties a regular file that file_open_output opened, unless it is being appended to. */
MUST_USE struct error *file_empty_output(int fd, const char *path);
/* Removes `path` if it still leads to the file that `fd` has open, and that is empty. */
void file_remove_if_empty(const char *path, int fd);
