#include "views/metrics/textfile.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

enum { TEXTFILE_MODE = 0644 };

struct textfile {
	int folder; /* held open, so that the path is resolved once */
	char *path;
	const char *name; /* the end of `path` */
};

/* node_exporter reads only *.prom. The time tells apart containers, whose pids may be equal. */
static struct label draft_name(void)
{
	return text_label(".schedwhy-%d-%llu.tmp", getpid(), clock_now_ns());
}

/* Returns 0 or -errno. */
static int write_draft(const struct textfile *file, const char *draft, const char *text,
		       size_t size)
{
	int fd = openat(file->folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;
	int result = fchmod(fd, TEXTFILE_MODE) ? -errno : file_write_all(fd, text, size);

	return close(fd) && !result ? -errno : result;
}

static struct error *cannot_write(const struct textfile *file, int errnum)
{
	AUTO_FREE char *path = text_clean(file->path);
	struct error *error = error_errno(errnum, "cannot write %s", path);

	if (errnum == ENOSPC || errnum == EDQUOT)
		return error_fix(error, "free some space there");
	return error_fix(error, "-o needs a folder that exists and that you may create files in");
}

static struct error *check(const struct textfile *file)
{
	struct label draft = draft_name();
	struct stat old;

	if (file->folder < 0)
		return cannot_write(file, -file->folder);
	/* Renaming onto /dev/null or /dev/stdout would replace it for everyone. */
	bool exists = !fstatat(file->folder, file->name, &old, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);

	if (!exists && errno != ENOENT)
		return cannot_write(file, errno);
	if (exists && !S_ISREG(old.st_mode)) {
		AUTO_FREE char *path = text_clean(file->path);

		return error_new("cannot replace %s, which is not a regular file; "
				 "name a file, or - for standard output",
				 path);
	}
	int result = write_draft(file, draft.s, "", 0);

	unlinkat(file->folder, draft.s, 0);
	return result ? cannot_write(file, -result) : NULL;
}

struct error *textfile_open(const char *path, struct textfile **out)
{
	TRY(file_check_links(path));

	const char *slash = strrchr(path, '/');
	size_t folder_length = slash ? (size_t)(slash - path) + 1 : 0;
	AUTO_FREE char *folder = slash ? xstrndup(path, folder_length) : xstrdup(".");
	int folder_fd;

	TRY(file_open_parent(folder, &folder_fd, NULL));

	struct textfile *file = NEW(struct textfile);

	file->path = xstrdup(path);
	file->name = file->path + folder_length;
	file->folder = folder_fd;

	struct error *error = check(file);

	if (error)
		textfile_close(file);
	else
		*out = file;
	return error;
}

struct error *textfile_replace(const struct textfile *file, const char *text, size_t size)
{
	struct label draft = draft_name();
	int result = write_draft(file, draft.s, text, size);

	if (!result && renameat(file->folder, draft.s, file->folder, file->name))
		result = -errno;
	if (!result)
		return NULL;
	unlinkat(file->folder, draft.s, 0);
	return cannot_write(file, -result);
}

bool textfile_is_writable(const struct textfile *file)
{
	struct error *error = check(file);
	bool writable = !error;

	error_free(error);
	return writable;
}

void textfile_close(struct textfile *file)
{
	if (!file)
		return;
	cleanup_fd(&file->folder);
	free(file->path);
	free(file);
}
