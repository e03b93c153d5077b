#include "base/confine.h"
#include "base/capabilities.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define NOBODY 65534
#define MAX_MEMORY (768U << 20)
#define PATIENCE_S 2
#define BYTES_PER_EXTRA_S (100U << 20) /* a library may index the whole trace at once */

#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define LIMITS_MEMORY false /* the sanitizer maps terabytes */
#else
#define LIMITS_MEMORY true
#endif

/* The timer's interval is what it is set to again at each sign of progress. */
void confine_progress(void)
{
	struct itimerval timer;

	getitimer(ITIMER_PROF, &timer);
	timer.it_value = timer.it_interval;
	setitimer(ITIMER_PROF, &timer, NULL);
}

static bool can_read(const string_vec *paths)
{
	vec_each(path, paths) {
		AUTO_CLOSE int fd = open(*path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

		if (fd < 0)
			return false;
	}
	return true;
}

static bool nobody_can_read(const string_vec *paths)
{
	setgroups(0, NULL);

	long gid = syscall(SYS_setfsgid, NOBODY), uid = syscall(SYS_setfsuid, NOBODY);
	bool readable = can_read(paths);

	syscall(SYS_setfsuid, uid);
	syscall(SYS_setfsgid, gid);
	return readable;
}

static struct error *drop_privileges(const string_vec *paths)
{
	const u32 reading = BIT(CAP_DAC_READ_SEARCH), ids = BIT(CAP_SETUID) | BIT(CAP_SETGID);

	/* This fails where root may not change its ids, or nobody has none. It still loses its
	 * powers. In a container it often has no right to read that it could keep. */
	if (geteuid() == 0 &&
	    (!capabilities_set(reading | ids, ids) ||
	     (!capabilities_set(ids, ids) && nobody_can_read(paths))) &&
	    !prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) && !setgroups(0, NULL) &&
	    !setresgid(NOBODY, NOBODY, NOBODY) && setresuid(NOBODY, NOBODY, NOBODY) &&
	    errno != EINVAL)
		return error_errno(errno, "cannot give up root");
	/* LTTng's folders are root's alone: for those, keep the right to read and no other. */
	capabilities_set(reading, 0);
	if ((can_read(paths) || capabilities_set(reading, reading)) && capabilities_set(0, 0))
		return error_errno(errno, "cannot give up capabilities");
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return error_errno(errno, "cannot give up privileges");
	return NULL;
}

/* With TIOCSTI, any user can type into their controlling terminal. Ctrl-C still arrives. */
static void leave_terminal(void)
{
	AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (terminal >= 0)
		ioctl(terminal, TIOCNOTTY);
}

struct error *confine(const string_vec *paths, u64 bytes)
{
	struct timeval patience = { PATIENCE_S + bytes / BYTES_PER_EXTRA_S };
	struct rlimit files;

	/* CTF keeps a file open for each CPU and channel. */
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	setrlimit(RLIMIT_CORE, &(struct rlimit){});
	if (LIMITS_MEMORY)
		setrlimit(RLIMIT_DATA, &(struct rlimit){ MAX_MEMORY, MAX_MEMORY });
	setitimer(ITIMER_PROF, &(struct itimerval){ patience, patience }, NULL);
	leave_terminal();
	return drop_privileges(paths);
}
