#include "sym/locate.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"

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
