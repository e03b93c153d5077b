#include "views/metrics/privileges.h"

#include <errno.h>
#include <grp.h>
#include <linux/bpf.h>
#include <pwd.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/text.h"

#define CAP(name) (1ULL << CAP_##name)

enum { NOBODY_ID = 65534, CAP_BITS = 64 };

static struct error *caps_set(u64 permitted, u64 effective)
{
	return capabilities_set(permitted, effective)
		       ? error_errno(errno, "cannot drop capabilities")
		       : NULL;
}

/* Before Linux 5.19, kernel.unprivileged_bpf_disabled also guards descriptors already held. */
static bool bpf_is_refused(void)
{
	union bpf_attr attr = { .iter_create.link_fd = (u32)-1 };

	return syscall(SYS_bpf, BPF_ITER_CREATE, &attr, sizeof(attr)) < 0 && errno == EPERM;
}

static u64 own_or_admin(u64 capability, u64 held)
{
	return held & capability ? capability : CAP(SYS_ADMIN);
}

/* Finds out by trying, so no capability may be in effect. */
static u64 caps_needed(const struct duties *duties, u64 held)
{
	u64 needed = 0;

	if (!strcmp(duties->backend, "bpf")) {
		if (bpf_is_refused())
			needed |= own_or_admin(CAP(BPF), held);
	} else if (!strcmp(duties->backend, "perf")) {
		/* It opens events on threads as it finds them. */
		needed |= own_or_admin(CAP(PERFMON), held) | CAP(SYS_PTRACE) | CAP(IPC_LOCK);
	} else if (access("/proc/1/stat", R_OK)) {
		needed |= CAP(SYS_PTRACE); /* /proc is mounted with hidepid */
	}
	if (duties->textfile && !textfile_is_writable(duties->textfile))
		needed |= CAP(DAC_OVERRIDE);
	return needed & held;
}

/* Root without capabilities still owns most of the system's files. */
static struct error *leave_root(void)
{
	const struct passwd *nobody = getpwnam("nobody");
	uid_t uid = nobody ? nobody->pw_uid : NOBODY_ID;
	gid_t gid = nobody ? nobody->pw_gid : NOBODY_ID;

	if (!prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) && !setgroups(0, NULL) &&
	    !setresgid(gid, gid, gid) && !setresuid(uid, uid, uid))
		return NULL;
	/* A container may forbid the change, or have no such user. */
	return errno == EPERM || errno == EINVAL ? NULL
						 : error_errno(errno, "cannot stop being root");
}

static char *describe(u64 kept)
{
	static const char *const names[CAP_BITS] = {
		[CAP_DAC_OVERRIDE] = "CAP_DAC_OVERRIDE", [CAP_IPC_LOCK] = "CAP_IPC_LOCK",
		[CAP_SYS_PTRACE] = "CAP_SYS_PTRACE",	 [CAP_SYS_ADMIN] = "CAP_SYS_ADMIN",
		[CAP_PERFMON] = "CAP_PERFMON",		 [CAP_BPF] = "CAP_BPF",
	};
	const struct passwd *user = getpwuid(geteuid());
	strbuf text = { 0 };

	strbuf_printf(&text, "as %s, with%s",
		      user ? user->pw_name : text_label("user %u", geteuid()).s,
		      kept ? "" : " no capabilities");
	for (int cap = 0; cap < CAP_BITS; cap++)
		if (kept >> cap & 1)
			strbuf_printf(&text, " %s", names[cap]);
	return text.at;
}

struct error *privileges_drop(const struct duties *duties, char **left)
{
	u64 held = capabilities_get().permitted;

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return error_errno(errno, "cannot give up privileges");
	/* A folder and perf events were opened to this user, and would be closed to another. */
	if (geteuid() == 0 && !duties->textfile && strcmp(duties->backend, "perf") != 0)
		TRY(leave_root());
	TRY(caps_set(held, 0));

	u64 kept = caps_needed(duties, held);

	TRY(caps_set(kept, kept));
	*left = describe(kept);
	return NULL;
}
