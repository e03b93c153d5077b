#include "views/record/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

static struct error *cannot_write(const char *path)
{
	return error_fix(error_errno(errno, "cannot write %s", path),
			 "choose another path with -o");
}

bool destination_is_stdout(const char *path)
{
	return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static struct error *take_standard_output(int *fd)
{
	*fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
	if (*fd < 0)
		return cannot_write("standard output");
	dup2(STDERR_FILENO, STDOUT_FILENO);
	return NULL;
}

/* Whether `path` names something that is written in place: a pipe, a device or a descriptor. */
static bool is_special(const char *path)
{
	struct stat status;

	return starts_with(path, "/dev/fd/") || starts_with(path, "/dev/std") ||
	       (starts_with(path, "/proc/") && strstr(path, "/fd/")) ||
	       (!stat(path, &status) && !S_ISREG(status.st_mode));
}

static struct error *open_file(struct destination *destination, const char *path, const char *input)
{
	TRY(file_open_parent(path, &destination->folder, &destination->name));
	if (destination->folder < 0) {
		errno = -destination->folder;
		return cannot_write(path);
	}
	destination->path = xstrdup(path);

	AUTO_FREE char *real = realpath(path, NULL);
	AUTO_FREE char *old = xasprintf("%s.old", real ?: path);
	AUTO_FREE char *temporary = xasprintf(".schedwhy-%d-%llu.tmp", getpid(), clock_now_ns());

	if (file_is_same(input, path) || file_is_same(input, old))
		return error_usage(
			"writing %s would displace the input; choose another path with -o", path);
	destination->fd = openat(destination->folder, temporary,
				 O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (destination->fd < 0)
		return cannot_write(path);
	destination->temporary = TAKE(temporary);
	return NULL;
}

struct error *destination_open(struct destination *destination, const char *path, const char *input)
{
	*destination = (struct destination){ .fd = -1 };
	if (destination_is_stdout(path))
		TRY(take_standard_output(&destination->fd));
	else if (is_special(path))
		TRY(file_open_output(path, 0600, &destination->fd));
	else
		TRY(open_file(destination, path, input));
	if (isatty(destination->fd))
		return error_usage(
			"a recording is not for a terminal; send it to a file or a pipe");
	return NULL;
}

struct error *destination_publish(struct destination *destination)
{
	if (!destination->temporary)
		return NULL;

	AUTO_FREE char *old = xasprintf("%s.old", destination->name);
	int folder = destination->folder;

	if (renameat(folder, destination->name, folder, old) && errno != ENOENT)
		return cannot_write(old);
	if (renameat(folder, destination->temporary, folder, destination->name))
		return cannot_write(destination->path);
	free(TAKE(destination->temporary));
	return NULL;
}

struct error *destination_close(struct destination *destination)
{
	struct error *error = NULL;

	if (destination->fd >= 0 && close(destination->fd))
		error = cannot_write(destination->path ? destination->path : "the recording");
	if (destination->temporary)
		unlinkat(destination->folder, destination->temporary, 0);
	if (destination->name)
		cleanup_fd(&destination->folder);
	free(destination->name);
	free(destination->temporary);
	free(destination->path);
	return error;
}
