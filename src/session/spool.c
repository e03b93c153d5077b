#include "session/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "session/signals.h"

enum { STALLED_AFTER_MS = 1000 };

struct error *spool_add(struct spool *spool, int fd)
{
	struct stat status;

	for (size_t i = 0; i < spool->count; i++)
		if (spool->outputs[i].fd == fd)
			return NULL;
	if (spool->count == ARRAY_SIZE(spool->outputs) || fstat(fd, &status) ||
	    S_ISREG(status.st_mode))
		return NULL;

	AUTO_CLOSE int real = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	int memory = real < 0 ? -1 : memfd_create("output", MFD_CLOEXEC);

	if (memory < 0)
		return error_errno(errno, "cannot set up the output");
	spool->outputs[spool->count++] =
		(struct spooled_output){ fd, fcntl(fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0, real,
					 memory };
	real = -1;
	return NULL;
}

void spool_divert(const struct spool *spool)
{
	for (size_t i = 0; i < spool->count; i++)
		dup3(spool->outputs[i].memory, spool->outputs[i].fd, spool->outputs[i].flags);
}

/* Returns 0 or an errno. A pipe that polls as writable takes PIPE_BUF bytes without blocking. */
static int copy_out(const struct spooled_output *output)
{
	char bytes[PIPE_BUF];
	ssize_t got;

	for (off_t at = 0; (got = pread(output->memory, bytes, sizeof(bytes), at)) > 0; at += got) {
		struct pollfd room = { .fd = output->fd, .events = POLLOUT };

		for (int ready; (ready = poll(&room, 1, STALLED_AFTER_MS)) <= 0;)
			if (!ready)
				signals_exit_if_repeated();

		int errnum = -file_write_all(output->fd, bytes, (size_t)got);

		if (errnum)
			return errnum;
	}
	return got ? errno : 0;
}

struct error *spool_release(struct spool *spool)
{
	int errnum = 0;

	for (size_t i = 0; i < spool->count; i++) {
		struct spooled_output *output = &spool->outputs[i];

		dup3(output->real, output->fd, output->flags);

		int failure = copy_out(output);

		errnum = errnum || output->fd == STDERR_FILENO ? errnum : failure;
		close(output->real);
		close(output->memory);
	}
	spool->count = 0;
	return errnum ? error_errno(errnum, "cannot write the output") : NULL;
}
