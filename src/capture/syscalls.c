#include "capture/syscalls.h"

#include <sys/syscall.h>

/* Newer than some C libraries, and numbered alike on every architecture. */
enum {
	NR_IO_URING_ENTER = 426,
	NR_CLONE3 = 435,
	NR_EPOLL_PWAIT2 = 441,
	NR_FUTEX_WAITV = 449,
	NR_FUTEX_WAIT = 455
};

static const u8 reasons[] = {
	[SYS_read] = SYSCALL_READS,
	[SYS_readv] = SYSCALL_READS,
	[SYS_pread64] = SYSCALL_READS,
	[SYS_preadv] = SYSCALL_READS,
	[SYS_preadv2] = SYSCALL_READS,
	[SYS_splice] = SYSCALL_READS,
	[SYS_ioctl] = SYSCALL_READS,
	[SYS_write] = SYSCALL_WRITES,
	[SYS_writev] = SYSCALL_WRITES,
	[SYS_pwrite64] = SYSCALL_WRITES,
	[SYS_pwritev] = SYSCALL_WRITES,
	[SYS_pwritev2] = SYSCALL_WRITES,
	[SYS_sendfile] = SYSCALL_WRITES,
	[SYS_futex] = REASON_FUTEX,
	[NR_FUTEX_WAITV] = REASON_FUTEX,
	[NR_FUTEX_WAIT] = REASON_FUTEX,
	[SYS_nanosleep] = REASON_TIMED_SLEEP,
	[SYS_clock_nanosleep] = REASON_TIMED_SLEEP,
	[SYS_ppoll] = REASON_POLL,
	[SYS_pselect6] = REASON_POLL,
	[SYS_epoll_pwait] = REASON_POLL,
	[NR_EPOLL_PWAIT2] = REASON_POLL,
	[NR_IO_URING_ENTER] = REASON_IO_URING,
	[SYS_accept] = REASON_SOCKET,
	[SYS_accept4] = REASON_SOCKET,
	[SYS_connect] = REASON_SOCKET,
	[SYS_recvfrom] = REASON_SOCKET,
	[SYS_recvmsg] = REASON_SOCKET,
	[SYS_recvmmsg] = REASON_SOCKET,
	[SYS_sendto] = REASON_SOCKET,
	[SYS_sendmsg] = REASON_SOCKET,
	[SYS_sendmmsg] = REASON_SOCKET,
	[SYS_io_getevents] = REASON_DISK,
	[SYS_io_pgetevents] = REASON_DISK,
	[SYS_fallocate] = REASON_DISK,
	[SYS_readahead] = REASON_DISK,
	[SYS_copy_file_range] = REASON_DISK,
	[SYS_fsync] = REASON_FSYNC,
	[SYS_fdatasync] = REASON_FSYNC,
	[SYS_sync] = REASON_FSYNC,
	[SYS_syncfs] = REASON_FSYNC,
	[SYS_msync] = REASON_FSYNC,
	[SYS_sync_file_range] = REASON_FSYNC,
	[SYS_wait4] = REASON_CHILD,
	[SYS_waitid] = REASON_CHILD,
	[SYS_clone] = REASON_CHILD, /* as vfork */
	[NR_CLONE3] = REASON_CHILD,
	[SYS_rt_sigsuspend] = REASON_SIGNAL,
	[SYS_rt_sigtimedwait] = REASON_SIGNAL,
	[SYS_flock] = REASON_FILE_LOCK,
	[SYS_fcntl] = REASON_FILE_LOCK,
	[SYS_semop] = REASON_IPC,
	[SYS_semtimedop] = REASON_IPC,
	[SYS_msgrcv] = REASON_IPC,
	[SYS_msgsnd] = REASON_IPC,
	[SYS_mq_timedreceive] = REASON_IPC,
	[SYS_mq_timedsend] = REASON_IPC,
	[SYS_mmap] = REASON_MEMORY,
	[SYS_munmap] = REASON_MEMORY,
	[SYS_mremap] = REASON_MEMORY,
	[SYS_mprotect] = REASON_MEMORY,
	[SYS_madvise] = REASON_MEMORY,
	[SYS_brk] = REASON_MEMORY,
	[SYS_mlock] = REASON_MEMORY,
	[SYS_mlockall] = REASON_MEMORY,
#ifdef __x86_64__
	[SYS_poll] = REASON_POLL,
	[SYS_select] = REASON_POLL,
	[SYS_epoll_wait] = REASON_POLL,
	[SYS_vfork] = REASON_CHILD,
	[SYS_pause] = REASON_SIGNAL,
#endif
};

/* Those that the reason does not give. */
static const u8 classes[] = {
	[SYS_accept] = CALL_READS,
	[SYS_accept4] = CALL_READS,
	[SYS_connect] = CALL_READS,
	[SYS_recvfrom] = CALL_READS,
	[SYS_recvmsg] = CALL_READS,
	[SYS_recvmmsg] = CALL_READS,
	[SYS_fallocate] = CALL_READS,
	[SYS_readahead] = CALL_READS,
	[SYS_fsync] = CALL_READS,
	[SYS_fdatasync] = CALL_READS,
	[SYS_sync_file_range] = CALL_READS,
	[SYS_flock] = CALL_READS,
	[SYS_fcntl] = CALL_READS,
	[SYS_sendto] = CALL_WRITES,
	[SYS_sendmsg] = CALL_WRITES,
	[SYS_sendmmsg] = CALL_WRITES,
	[SYS_futex] = CALL_FUTEX,
	[NR_FUTEX_WAIT] = CALL_FUTEX_WAIT,
	[SYS_epoll_pwait] = CALL_EPOLL,
	[NR_EPOLL_PWAIT2] = CALL_EPOLL,
	[SYS_ppoll] = CALL_POLL,
	[SYS_pselect6] = CALL_SELECT,
	[SYS_semop] = CALL_SEMAPHORE,
	[SYS_semtimedop] = CALL_SEMAPHORE,
	[SYS_msgrcv] = CALL_MESSAGE_QUEUE,
	[SYS_msgsnd] = CALL_MESSAGE_QUEUE,
	[SYS_kill] = CALL_SIGNALS,
	[SYS_tkill] = CALL_SIGNALS,
	[SYS_tgkill] = CALL_SIGNALS,
	[SYS_rt_sigqueueinfo] = CALL_SIGNALS,
	[SYS_rt_tgsigqueueinfo] = CALL_SIGNALS,
	[SYS_pidfd_send_signal] = CALL_SIGNALS,
	[SYS_restart_syscall] = CALL_RESTART,
#ifdef __x86_64__
	[SYS_epoll_wait] = CALL_EPOLL,
	[SYS_poll] = CALL_POLL,
	[SYS_select] = CALL_SELECT,
#endif
};

enum call_class syscall_class(long number)
{
	u8 reason = syscall_reason(number);

	if (reason >= SYSCALL_READS)
		return reason == SYSCALL_READS ? CALL_READS : CALL_WRITES;
	return (size_t)number < ARRAY_SIZE(classes) ? classes[number] : CALL_OTHER;
}

u8 syscall_reason(long number)
{
	if (number < 0)
		return REASON_PAGE_FAULT;
	return (size_t)number < ARRAY_SIZE(reasons) && reasons[number] ? reasons[number]
								       : REASON_OTHER;
}
