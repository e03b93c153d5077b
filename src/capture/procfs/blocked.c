#include "capture/procfs/blocked.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "capture/syscalls.h"
#include "core/reason.h"

/* Names vary between kernels, so these are parts of names. The first match holds. */
static const struct wait_channel {
	const char *part;
	u8 reason;
	bool waits_for_io; /* the function sets the kernel's I/O-wait flag */
} wait_channels[] = {
	{ "freezer_trap", REASON_FROZEN },
	{ "refrigerator", REASON_FROZEN },
	{ "io_cqring", REASON_IO_URING },
	{ "io_uring", REASON_IO_URING },
	{ "over_high", REASON_RECLAIM },
	{ "reclaim_throttle", REASON_RECLAIM },
	{ "futex", REASON_FUTEX },
	{ "nanosleep", REASON_TIMED_SLEEP },
	{ "poll", REASON_POLL },
	{ "select", REASON_POLL },
	{ "pipe_read", REASON_PIPE_EMPTY },
	{ "pipe_write", REASON_PIPE_FULL },
	{ "do_wait", REASON_CHILD },
	{ "kernel_clone", REASON_CHILD },
	{ "vfork", REASON_CHILD },
	{ "sigsuspend", REASON_SIGNAL },
	{ "sigtimedwait", REASON_SIGNAL },
	{ "pause", REASON_SIGNAL },
	{ "signalfd", REASON_EVENT_FD },
	{ "eventfd", REASON_EVENT_FD },
	{ "timerfd", REASON_EVENT_FD },
	{ "accept", REASON_SOCKET },
	{ "unix_", REASON_SOCKET },
	{ "sk_wait", REASON_SOCKET },
	{ "sk_stream", REASON_SOCKET },
	{ "skb_", REASON_SOCKET },
	{ "sock_", REASON_SOCKET },
	{ "tty", REASON_DEVICE },
	{ "lock_inode_wait", REASON_FILE_LOCK },
	{ "setlk", REASON_FILE_LOCK },
	{ "semtimedop", REASON_IPC },
	{ "msgrcv", REASON_IPC },
	{ "jbd2_log_wait", REASON_FSYNC },
	{ "xlog_wait", REASON_FSYNC },
	{ "folio_wait", REASON_DISK, true },
	{ "folio_lock", REASON_DISK, true },
	{ "wait_on_page", REASON_DISK, true },
	{ "lock_page", REASON_DISK, true },
	{ "wait_on_buffer", REASON_DISK, true },
	{ "lock_buffer", REASON_DISK, true },
	{ "io_schedule", REASON_DISK, true },
	{ "wait_io", REASON_DISK, true },
	{ "dio_", REASON_DISK, true },
	{ "direct_IO", REASON_DISK, true },
	{ "bio_", REASON_DISK, true },
	{ "blk_", REASON_DISK, true },
	{ "rq_qos_wait", REASON_DISK, true },
	{ "balance_dirty_pages", REASON_DIRTY_PAGES, true },
};

/* What the state alone says. */
static struct sampled_block block_of_stat(const struct task_stat *stat)
{
	u8 reason = stat->kernel_thread ? REASON_KERNEL_WORK : REASON_UNKNOWN;

	switch (stat->letter) {
	case 'S':
	case 'I':
	case 'P':
		return (struct sampled_block){ STATE_SLEEP, reason };
	case 'D':
		return (struct sampled_block){ STATE_UNINTERRUPTIBLE, REASON_UNKNOWN };
	case 'T':
	case 't':
		return (struct sampled_block){ STATE_STOPPED, REASON_STOPPED };
	default:
		return (struct sampled_block){ STATE_UNKNOWN, REASON_UNKNOWN };
	}
}

struct sampled_block block_refine(struct sampled_block kind, const char *wchan)
{
	for (size_t i = 0; i < ARRAY_SIZE(wait_channels); i++) {
		if (!strstr(wchan, wait_channels[i].part))
			continue;
		if (kind.reason == REASON_UNKNOWN || kind.reason == REASON_OTHER)
			kind.reason = wait_channels[i].reason;
		if (kind.state == STATE_UNINTERRUPTIBLE && wait_channels[i].waits_for_io)
			kind.state = STATE_IOWAIT;
		break;
	}
	return kind;
}

/* Needs the right to attach a debugger, which wchan does not. */
static u8 reason_of_syscall(struct task_id id, bool has_channel)
{
	char text[256], path[64], *rest;

	task_read(id, "syscall", text, sizeof(text));

	long number = strtol(text, &rest, 10);
	u8 reason = rest == text ? REASON_UNKNOWN : syscall_reason(number);

	/* A restarted futex or poll was already recognised by its wait channel. */
	if (has_channel && syscall_class(number) == CALL_RESTART)
		return REASON_TIMED_SLEEP;
	if (reason != SYSCALL_READS && reason != SYSCALL_WRITES)
		return reason;
	snprintf(path, sizeof(path), "/proc/%u/fd/%u", id.tid, (u32)strtoull(rest, NULL, 16));

	/* The file may be on a server that hangs: ask for nothing that is not cached. */
	struct statx cached;

	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &cached))
		return REASON_UNKNOWN;
	return reason_of_file(cached.stx_mode, reason == SYSCALL_WRITES);
}

static struct sampled_block sample_block(struct block_sample *sample, struct task_id id,
					 const struct task_stat *stat)
{
	struct sampled_block kind = block_of_stat(stat);
	bool second_look = sample->look_again;
	char wchan[128];

	sample->look_again = false;
	/* A hidden stack address means that the wait channel is hidden too. */
	if (kind.state == STATE_UNKNOWN || kind.reason != REASON_UNKNOWN ||
	    !(stat->image || stat->kernel_thread))
		return kind;
	/*
	 * Since Linux 6.12 a sleeper may stay queued for a while. It has no wait channel then, and
	 * asking for its system call would hold us up for a tick.
	 */
	if (task_read(id, "wchan", wchan, sizeof(wchan)) <= 1 && !second_look) {
		sample->look_again = true;
		return kind;
	}

	struct sampled_block by_channel = block_refine(kind, wchan);

	/* A wait for the disk may be a read, an fsync or a page fault. Other names need no system
	 * call. */
	if (stat->kernel_thread ||
	    (by_channel.reason != REASON_UNKNOWN && by_channel.reason != REASON_DISK))
		return by_channel;
	kind.reason = reason_of_syscall(id, strlen(wchan) > 1);
	return block_refine(kind, wchan);
}

struct error *block_take_sample(struct block_sample *sample, struct task_id id,
				const struct task_stat *stat, u64 time_ns, struct sink *sink)
{
	bool unexplained = sample->look_again;
	struct sampled_block kind = sample_block(sample, id, stat);

	/* The second sample also covers the time that the first could not explain. */
	if (kind.state != sample->kind.state ||
	    (kind.reason != sample->kind.reason && !unexplained))
		TRY(block_flush(sample, id.tid, time_ns, sink));
	sample->kind = kind;
	return NULL;
}

struct error *block_flush(struct block_sample *sample, u32 tid, u64 time_ns, struct sink *sink)
{
	struct event event = {
		.time_ns = time_ns, .tid = tid, .cpu = CPU_NONE, .kind = EV_ESTIMATE
	};

	event.estimate.weight_ns = sample->weight_ns;
	event.estimate.state = sample->kind.state;
	event.estimate.reason = sample->kind.reason;
	sample->weight_ns = 0;
	if (!event.estimate.weight_ns || !state_is_blocked(sample->kind.state))
		return NULL;
	return sink_put(sink, &event);
}
