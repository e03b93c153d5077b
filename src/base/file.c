#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

ssize_t file_read_at(int dir_fd, const char *path, char *buffer, size_t size)
{
	AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	size_t length = 0;

	buffer[0] = 0;
	if (fd < 0)
		return -errno;
	while (length < size - 1) {
		ssize_t got = read(fd, buffer + length, size - 1 - length);

		if (got < 0 && errno != EINTR)
			return -errno;
		if (!got)
			break;
		length += got > 0 ? (size_t)got : 0;
		buffer[length] = 0;
	}
	return (ssize_t)length;
}

ssize_t file_read(char *buffer, size_t size, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO_FREE char *path = xvasprintf(format, args);
	va_end(args);

	ssize_t length = file_read_at(AT_FDCWD, path, buffer, size);

	while (length > 0 && strchr(" \t\n", buffer[length - 1]))
		buffer[--length] = 0;
	return length;
}

static int stat_or_stdin(const char *path, struct stat *status)
{
	return strcmp(path, "-") != 0 ? stat(path, status) : fstat(STDIN_FILENO, status);
}

static bool same_file(const struct stat *a, const struct stat *b)
{
	return S_ISREG(a->st_mode) && a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool file_is_same(const char *a, const char *b)
{
	struct stat first, second;

	return a && b && !stat_or_stdin(a, &first) && !stat_or_stdin(b, &second) &&
	       same_file(&first, &second);
}

bool file_can_open(u32 count)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	for (int fd = 0; count && (rlim_t)fd < limit.rlim_cur; fd++)
		count -= fcntl(fd, F_GETFD) < 0;
	return !count;
}

u64 file_raise_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);

	struct rlimit raised = { limit.rlim_max, limit.rlim_max };

	return setrlimit(RLIMIT_NOFILE, &raised) ? limit.rlim_cur : limit.rlim_max;
}

int file_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put = write(fd, (const char *)data + done, size - done);

		if (put < 0 && errno != EINTR)
			return -errno;
		done += put > 0 ? (size_t)put : 0;
	}
	return 0;
}

/* Our own links are safe, and root's, and those of whoever ran sudo, who could be root anyway. */
static bool is_trusted(uid_t owner)
{
	const char *sudo_uid = getenv("SUDO_UID");

	return owner == 0 || owner == geteuid() ||
	       (sudo_uid && owner == (uid_t)strtoul(sudo_uid, NULL, 10));
}

/* A walk along a path, one component at a time, so that no link can change under it. */
struct link_walk {
	const char *path;
	char *rest;
	int dir_fd;
	int links;
	char name[NAME_MAX + 1]; /* the last component, once the walk is over */
	bool follow; /* it is a link in /proc, such as /dev/stdout's, which only the kernel can
			follow */
};

static void walk_cleanup(struct link_walk *walk)
{
	free(walk->rest);
	cleanup_fd(&walk->dir_fd);
}

static void walk_enter(struct link_walk *walk, int fd)
{
	cleanup_fd(&walk->dir_fd);
	walk->dir_fd = fd;
}

static void walk_continue(struct link_walk *walk, const char *first, const char *then)
{
	char *rest = xasprintf("%s%s", first, then);

	free(walk->rest);
	walk->rest = rest;
	if (first[0] == '/')
		walk_enter(walk, open("/", O_PATH | O_CLOEXEC));
}

static bool is_in_proc(const struct stat *status)
{
	struct stat proc;

	return !stat("/proc/self", &proc) && proc.st_dev == status->st_dev;
}

static struct error *walk_link(struct link_walk *walk, int link_fd, uid_t owner, const char *then)
{
	char target[PATH_MAX] = "";

	if (!is_trusted(owner))
		return error_new("%s leads through a symbolic link that user %u owns; "
				 "give the real path instead",
				 walk->path, owner);
	if (++walk->links > MAX_LINKS || readlinkat(link_fd, "", target, sizeof(target) - 1) < 0)
		return error_errno(ELOOP, "cannot write %s", walk->path);
	walk_continue(walk, target, then);
	return NULL;
}

/* Ends at the last component, or at the first one that is missing, with that error in `*missing`.
 */
static struct error *walk_path(struct link_walk *walk, int *missing)
{
	walk_enter(walk, open(".", O_PATH | O_CLOEXEC));
	walk_continue(walk, walk->path, "");
	for (;;) {
		const char *name = walk->rest + strspn(walk->rest, "/");
		const char *then = name + strcspn(name, "/");
		struct stat status;

		if (then - name > NAME_MAX)
			return error_errno(ENAMETOOLONG, "cannot write %s", walk->path);
		snprintf(walk->name, sizeof(walk->name), "%.*s", (int)(then - name), name);
		if (!*name && *walk->path)
			walk->name[0] = '.', walk->name[1] = 0;

		AUTO_CLOSE int fd =
			openat(walk->dir_fd, walk->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

		if (fd < 0 || fstat(fd, &status)) {
			*missing = *then ? errno : 0;
			return NULL;
		}
		walk->follow = S_ISLNK(status.st_mode) && is_in_proc(&status);
		if (S_ISLNK(status.st_mode) && !walk->follow) {
			TRY(walk_link(walk, fd, status.st_uid, then));
			continue;
		}
		if (!*then)
			return NULL;
		walk_enter(walk, walk->follow ? openat(walk->dir_fd, walk->name, O_PATH | O_CLOEXEC)
					      : fcntl(fd, F_DUPFD_CLOEXEC, 0));
		walk_continue(walk, "", then);
	}
}

struct error *file_open_parent(const char *path, int *folder, char **name)
{
	CLEANUP(walk_cleanup) struct link_walk walk = { .path = path, .dir_fd = -1 };
	int missing = *path ? 0 : ENOENT;

	if (!missing)
		TRY(walk_path(&walk, &missing));
	*folder = missing ? -missing : walk.dir_fd;
	if (!missing)
		walk.dir_fd = -1;
	if (name)
		*name = xstrdup(walk.name);
	return NULL;
}

struct error *file_check_links(const char *path)
{
	CLEANUP(walk_cleanup) struct link_walk walk = { .path = path, .dir_fd = -1 };
	int missing = 0;

	return walk_path(&walk, &missing);
}

struct error *file_make_folder(const char *path)
{
	size_t length = strlen(path);

	while (length > 1 && path[length - 1] == '/')
		length--;

	AUTO_FREE char *bare = xstrndup(path, length);
	AUTO_FREE char *name = NULL;
	AUTO_CLOSE int parent = -1;

	TRY(file_open_parent(bare, &parent, &name));
	if (parent < 0 || (mkdirat(parent, name, 0777) && errno != EEXIST))
		return error_errno(parent < 0 ? -parent : errno, "cannot create %s", path);
	return NULL;
}

struct error *file_empty_output(int fd, const char *path)
{
	struct stat status;

	if (!fstat(fd, &status) && S_ISREG(status.st_mode) && !(fcntl(fd, F_GETFL) & O_APPEND) &&
	    ftruncate(fd, 0))
		return error_errno(errno, "cannot write %s", path);
	return NULL;
}

void file_remove_if_empty(const char *path, int fd)
{
	AUTO_FREE char *name = NULL;
	AUTO_CLOSE int parent = -1;
	struct stat ours, named;

	error_free(file_open_parent(path, &parent, &name));
	if (parent >= 0 && !fstat(fd, &ours) && !ours.st_size &&
	    !fstatat(parent, name, &named, AT_SYMLINK_NOFOLLOW) && same_file(&ours, &named))
		unlinkat(parent, name, 0);
}

struct error *file_open_output(const char *path, mode_t mode, int *fd)
{
	CLEANUP(walk_cleanup) struct link_walk walk = { .path = path, .dir_fd = -1 };
	int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, missing = 0;

	TRY(walk_path(&walk, &missing));
	/* A descriptor that is opened anew starts at offset 0, over what its file holds. */
	flags |= walk.follow ? O_APPEND : O_NOFOLLOW;
	*fd = missing ? -1 : openat(walk.dir_fd, walk.name, flags, mode);
	if (*fd < 0)
		return error_fix(error_errno(missing ? missing : errno, "cannot write %s", path),
				 "choose another path with -o");
	return NULL;
}
