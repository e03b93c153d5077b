#include "sym/locate.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEBUG_ROOT "/usr/lib/debug"

/* Such as /proc/kcore and the registers of devices, which pass for regular files. */
static bool is_kernel_file(int fd)
{
	struct statfs system;

	return !fstatfs(fd, &system) &&
	       (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
		system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC);
}

/* Opening a device or a FIFO has effects, so look through an O_PATH descriptor first. */
static int reopen_if_regular(int path_fd, struct stat *status)
{
	AUTO_CLOSE int fd = path_fd;

	if (fd < 0 || fstat(fd, status) || !S_ISREG(status->st_mode) || !status->st_size ||
	    is_kernel_file(fd))
		return -1;
	return open(text_label("/proc/self/fd/%d", fd).s, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int locate_open(u32 pid, const char *path, bool follow_links, struct stat *status)
{
	int flags = O_PATH | O_CLOEXEC | (follow_links ? 0 : O_NOFOLLOW);

	if (path[0] != '/')
		return -1;
	if (!pid)
		return reopen_if_regular(open(path, flags), status);

	AUTO_CLOSE int root = open(text_label("/proc/%u/root", pid).s, O_PATH | O_CLOEXEC);
	struct open_how how = { .flags = (u64)flags,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	if (root < 0)
		return -1;
	return reopen_if_regular((int)syscall(SYS_openat2, root, path, &how, sizeof(how)), status);
}

/* "ab/cdef...", as build id folders are laid out. */
static struct label build_id_path(const struct build_id *id)
{
	struct label path = { "" };
	size_t at = 0;

	for (size_t i = 0; i < id->size && i < BUILD_ID_MAX; i++)
		at += (size_t)snprintf(path.s + at, sizeof(path.s) - at, i ? "%02x" : "%02x/",
				       id->bytes[i]);
	return path;
}

/* Takes over `path`. */
static bool try_debug_file(struct binary *binary, u32 pid, char *path)
{
	struct stat status;
	AUTO_CLOSE int fd = locate_open(pid, path, true, &status);

	free(path);
	return fd >= 0 && binary_add_debug_file(binary, fd);
}

/* The places that GDB documents. */
static bool find_debug_file(struct binary *binary, u32 pid, const char *path)
{
	const char *link = binary->debug_link, *slash = strrchr(path, '/');
	int folder = slash ? (int)(slash - path) : 0;

	if (binary->build_id.size && try_debug_file(binary, pid,
						    xasprintf(DEBUG_ROOT "/.build-id/%s.debug",
							      build_id_path(&binary->build_id).s)))
		return true;
	return link &&
	       (try_debug_file(binary, pid, xasprintf("%.*s/%s", folder, path, link)) ||
		try_debug_file(binary, pid, xasprintf("%.*s/.debug/%s", folder, path, link)) ||
		try_debug_file(binary, pid, xasprintf(DEBUG_ROOT "%.*s/%s", folder, path, link)));
}

static u64 unix_ns(struct timespec time)
{
	return (u64)time.tv_sec * NS_PER_S + (u64)time.tv_nsec;
}

static struct binary *read_once(struct library *library, int fd, const struct stat *status, u32 pid,
				const char *path)
{
	u64 key[] = { status->st_dev, status->st_ino, (u64)status->st_size,
		      unix_ns(status->st_mtim) };
	struct binary **slot = map_find_key(&library->by_file, key, sizeof(key));

	if (slot)
		return *slot;

	struct binary *binary = binary_read(fd);

	slot = map_slot_key(&library->by_file, key, sizeof(key), sizeof(struct binary *));
	*slot = binary;
	if (binary && !binary->has_all_symbols && !find_debug_file(binary, pid, path) && pid)
		find_debug_file(binary, 0, path);
	return binary;
}

/* The very file that is mapped, even if deleted. It needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
 */
static struct binary *by_map_files(struct library *library, const struct mapping *mapping, u32 pid)
{
	struct label path = text_label("/proc/%u/map_files/%llx-%llx", pid, mapping->start,
				       mapping->start + mapping->length);
	struct stat status;
	AUTO_CLOSE int fd = locate_open(0, path.s, true, &status);

	if (fd < 0 || status.st_ino != mapping->inode)
		return NULL;
	return read_once(library, fd, &status, pid, mapping->path);
}

/*
 * Device numbers are no help: overlayfs and btrfs report others to stat than in a mapping. Inode
 * numbers are reused at once, but then the change time gives the new file away.
 */
static struct binary *by_path(struct library *library, const struct mapping *mapping, u32 pid,
			      const char *path)
{
	struct stat status;
	AUTO_CLOSE int fd = locate_open(pid, path, true, &status);

	if (fd < 0)
		return NULL;
	if (!mapping->build_id.size &&
	    (status.st_ino != mapping->inode || unix_ns(status.st_ctim) > mapping->mapped_unix_ns))
		return NULL;

	struct binary *binary = read_once(library, fd, &status, pid, mapping->path);

	if (binary && mapping->build_id.size &&
	    !build_id_equal(&binary->build_id, &mapping->build_id))
		return NULL;
	return binary;
}

/* `perf record` keeps a copy of each binary that it saw. */
static struct binary *in_perf_cache(struct library *library, const struct mapping *mapping)
{
	const char *home = getenv("HOME");

	if (!home || !mapping->build_id.size)
		return NULL;

	AUTO_FREE char *path =
		xasprintf("%s/.debug/.build-id/%s/elf", home, build_id_path(&mapping->build_id).s);

	return by_path(library, mapping, 0, path);
}

static struct binary *find_vdso(struct library *library, const struct mapping *mapping, bool live)
{
	if (!library->vdso)
		library->vdso = binary_of_vdso();
	if (!library->vdso)
		return NULL;
	/* A 32-bit process has another. */
	if (live ? mapping->start >> 32 != 0
		 : build_id_equal(&library->vdso->build_id, &mapping->build_id))
		return library->vdso;
	return NULL;
}

struct binary *library_find(struct library *library, const struct mapping *mapping,
			    struct viewpoint viewpoint)
{
	struct binary *binary = NULL;

	if (!strcmp(mapping->path, "[vdso]"))
		return find_vdso(library, mapping, viewpoint.pid);
	if (viewpoint.pid)
		binary = by_map_files(library, mapping, viewpoint.pid)
				 ?: by_path(library, mapping, viewpoint.pid, mapping->path);
	if (!binary && viewpoint.parent_pid)
		binary = by_path(library, mapping, viewpoint.parent_pid, mapping->path);
	if (!binary)
		binary = by_path(library, mapping, 0, mapping->path);
	return binary ?: in_perf_cache(library, mapping);
}

void library_free(struct library *library)
{
	for (struct binary **slot = map_first(&library->by_file); slot; slot = map_next(slot))
		binary_free(*slot);
	map_free(&library->by_file);
	binary_free(library->vdso);
}
