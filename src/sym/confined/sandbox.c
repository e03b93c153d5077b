#include "sym/confined/sandbox.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/confine.h"
#include "sym/protocol.h"

/* A question may take as long to compute as a converter gets for a trace of this size. */
#define PATIENCE_BYTES (300U << 20)

#ifdef __aarch64__
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define ALLOW(call)                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static const struct sock_filter filter[] = {
	LOAD(arch),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCHITECTURE, 1, 0),
	REFUSE,
	LOAD(nr),
	ALLOW(recvmsg),
	ALLOW(sendmsg),
	ALLOW(getitimer),
	ALLOW(setitimer),
	ALLOW(pread64),
	ALLOW(read),
	ALLOW(write),
	ALLOW(lseek),
	ALLOW(fstat),
	ALLOW(newfstatat),
	ALLOW(close),
	ALLOW(brk),
	ALLOW(mmap),
	ALLOW(mremap),
	ALLOW(munmap),
	ALLOW(madvise),
	ALLOW(futex),
	ALLOW(restart_syscall),
	ALLOW(exit_group),
	REFUSE,
};

struct error *sandbox_enter(void)
{
	struct sock_fprog program = { ARRAY_SIZE(filter), (struct sock_filter *)filter };

	prctl(PR_SET_NAME, PARSER_NAME);
	if (getpriority(PRIO_PROCESS, 0) < 0)
		setpriority(PRIO_PROCESS, 0, 0);
	closefrom(STDERR_FILENO + 1);
	TRY(confine(&(string_vec){}, PATIENCE_BYTES));
	/* On a kernel without seccomp filters, which says EINVAL, the rest still holds. */
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) && errno != EINVAL)
		return error_errno(errno, "cannot restrict its system calls");
	return NULL;
}
