#include "capture/perf/rings.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/parse.h"
#include "capture/doctor/host.h"
#include "capture/proc/task.h"

enum {
	FORMAT_LOST = 1 << 4, /* PERF_FORMAT_LOST, from Linux 6.0 */
	LONGEST_RECORD = 128,
	RESERVED_FILES = 16,
	/* By default the buffers share this much, within the two bounds for one. */
	ALL_BUFFERS = 4 << 20,
	LARGEST_BUFFER = 2 << 20,
	SMALLEST_BUFFER = 512 << 10, /* what any user may lock for each CPU */
};

/* The end of every record. The CPU is that of the ring, which saves a quarter of a switch. */
struct trailer {
	u32 pid;
	u32 tid;
	u64 time_ns;
};

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

static int open_event(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
	return (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* Threads come and go, so each buffer belongs to an idle event on ourselves. */
static int open_owner(struct rings *rings, int cpu)
{
	struct perf_event_attr attr = rings->attr;
	bool machine = rings->scope == SCOPE_MACHINE;

	attr.inherit = 0;
	attr.disabled = !machine;
	attr.watermark = 1;
	attr.wakeup_watermark = (u32)(rings->size / 4);
	return open_event(&attr, machine ? -1 : 0, cpu);
}

static void close_rings(struct rings *rings)
{
	vec_each(ring, &rings->rings) {
		if (ring->page != MAP_FAILED)
			munmap(ring->page, page_size() + rings->size);
		vec_each(tap, &ring->taps)
			close(tap->fd);
		vec_free(&ring->taps);
	}
	rings->rings.len = 0;
}

static struct error *refusal(const struct rings *rings, int errnum)
{
	if (errnum == EMFILE)
		return error_denied("perf events need more than %llu open files; raise `ulimit -n`",
				    rings->file_limit);
	return host_perf_refusal(errnum, rings->scope == SCOPE_MACHINE);
}

/* Sets `*too_large` if a smaller size may do. */
static struct error *open_rings(struct rings *rings, const u32_vec *cpus, bool *too_large)
{
	vec_each(cpu, cpus) {
		struct ring ring = { .cpu = (u16)*cpu, .last_ns = clock_now_ns() };
		int fd = open_owner(rings, (int)*cpu);

		if (fd < 0 && errno == EINVAL && rings->attr.read_format) {
			rings->attr.read_format = 0;
			fd = open_owner(rings, (int)*cpu);
		}
		if (fd < 0 && errno == ENODEV)
			continue; /* offline */
		if (fd < 0)
			return refusal(rings, errno);
		ring.page = mmap(NULL, page_size() + rings->size, PROT_READ | PROT_WRITE,
				 MAP_SHARED, fd, 0);
		vec_push(&ring.taps, (struct tap){ .fd = fd });
		vec_push(&rings->rings, ring);
		*too_large = ring.page == MAP_FAILED;
		if (*too_large)
			return NULL;
	}
	return rings->rings.len ? NULL : refusal(rings, ENODEV);
}

static void list_cpus(u32_vec *cpus)
{
	char text[4096];

	if (file_read(text, sizeof(text), "/sys/devices/system/cpu/present") > 0)
		error_free(parse_cpus(text, cpus));
	if (!cpus->len)
		for (u32 cpu = 0; cpu < min_u64((u64)sysconf(_SC_NPROCESSORS_CONF), MAX_CPUS);
		     cpu++)
			vec_push(cpus, cpu);
}

static s64 time_namespace_offset_ns(void)
{
	long long seconds = 0, nanoseconds = 0;
	char text[256];

	file_read(text, sizeof(text), "/proc/self/timens_offsets");
	sscanf(text, "monotonic %lld %lld", &seconds, &nanoseconds);
	return seconds * (s64)NS_PER_S + nanoseconds;
}

struct error *rings_open(struct rings *rings, enum rings_scope scope, u64 buffer_bytes)
{
	AUTO_VEC u32_vec cpus = { 0 };

	list_cpus(&cpus);
	*rings = (struct rings){
		.scope = scope,
		.attr = {
			.type = PERF_TYPE_SOFTWARE,
			.size = sizeof(rings->attr),
			.config = PERF_COUNT_SW_DUMMY,
			.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
			.read_format = FORMAT_LOST,
			.inherit = scope == SCOPE_DESCENDANTS,
			.exclude_kernel = 1,
			.exclude_hv = 1,
			.comm = 1,
			.comm_exec = 1,
			.task = 1,
			.context_switch = 1,
			.sample_id_all = 1,
			.use_clockid = 1,
			.clockid = CLOCK_MONOTONIC,
		},
		.size = page_size(),
		.clock_offset_ns = time_namespace_offset_ns(),
		.file_limit = procfs_raise_file_limit(),
	};
	if (!buffer_bytes)
		buffer_bytes = min_u64(max_u64(ALL_BUFFERS / max_u64(cpus.len, 1), SMALLEST_BUFFER),
				       LARGEST_BUFFER);
	while (2 * rings->size <= min_u64(buffer_bytes, 1U << 30))
		rings->size *= 2;
	for (; rings->size >= page_size(); rings->size /= 2) {
		bool too_large = false;

		TRY(open_rings(rings, &cpus, &too_large));
		if (!too_large)
			return NULL;
		close_rings(rings);
	}
	return error_denied("no locked memory is left for perf buffers; "
			    "raise `ulimit -l`, or end another profiler");
}

void rings_close(struct rings *rings)
{
	close_rings(rings);
	vec_free(&rings->rings);
}

int rings_watch(const struct rings *rings, int epoll_fd)
{
	vec_each(ring, &rings->rings)
		if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, ring->taps.at[0].fd,
			      &(struct epoll_event){ .events = EPOLLIN }))
			return errno;
	return 0;
}

/* An inherited event cannot be mapped unless it is bound to a CPU, hence one for each. */
static int attach_on(struct rings *rings, struct ring *ring, u32 tid)
{
	int fd = open_event(&rings->attr, (pid_t)tid, ring->cpu);

	if (fd < 0)
		return errno;

	int errnum = (u64)fd + RESERVED_FILES >= rings->file_limit ? EMFILE : 0;

	if (!errnum && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->taps.at[0].fd))
		errnum = errno == ENODEV ? ESRCH : errno;
	if (errnum)
		close(fd);
	else
		vec_push(&ring->taps, (struct tap){ .fd = fd });
	return errnum;
}

int rings_attach(struct rings *rings, u32 tid)
{
	if (rings->scope == SCOPE_MACHINE)
		return 0;
	vec_each(ring, &rings->rings) {
		int errnum = attach_on(rings, ring, tid);

		if (!errnum)
			continue;
		for (struct ring *done = rings->rings.at; done < ring; done++)
			close(done->taps.at[--done->taps.len].fd);
		return errnum;
	}
	return 0;
}

void rings_prune(struct rings *rings)
{
	if (rings->rings.at[0].taps.len < rings->taps_after_pruning * 5 / 4 + 8)
		return;
	vec_each(ring, &rings->rings) {
		for (size_t i = ring->taps.len - 1; i; i--) {
			struct pollfd ended = { .fd = ring->taps.at[i].fd };

			if (poll(&ended, 1, 0) <= 0)
				continue;
			close(ended.fd);
			ring->taps.at[i] = ring->taps.at[--ring->taps.len];
		}
	}
	rings->taps_after_pruning = rings->rings.at[0].taps.len;
}

/* Returns false for a record of no interest. `body` follows the header. */
static bool decode(const struct perf_event_header *header, const u8 *body, struct record *record)
{
	size_t body_size = header->size - sizeof(*header) - sizeof(struct trailer);
	u32 ids[4];

	switch (header->type) {
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		record->kind = RECORD_SWITCH;
		record->state = !(header->misc & PERF_RECORD_MISC_SWITCH_OUT) ? STATE_RUNNING
				: header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT
					? STATE_PREEMPTED
					: STATE_BLOCKED;
		return true;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		memcpy(ids, body, sizeof(ids));
		record->kind = header->type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
		record->pid = ids[0];
		record->tid = ids[2];
		record->parent_tid = ids[3];
		return true;
	case PERF_RECORD_COMM:
		memcpy(ids, body, 8);
		record->kind =
			header->misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_RENAME;
		record->pid = ids[0];
		record->tid = ids[1];
		strncpy(record->comm, (const char *)body + 8,
			min_u64(body_size - 8, COMM_SIZE - 1));
		return true;
	case PERF_RECORD_LOST:
		record->kind = RECORD_LOST;
		record->lost.until_ns = record->time_ns;
		memcpy(&record->lost.count, body + 8, sizeof(u64));
		return true;
	default:
		return false;
	}
}

/* Reads the record at `*at` and steps over it. */
static bool take_record(const struct rings *rings, struct ring *ring, u64 *at,
			struct record *record)
{
	const u8 *data = (const u8 *)ring->page + ring->page->data_offset;
	size_t offset = *at & (rings->size - 1), before_wrap = rings->size - offset;
	const u8 *bytes = data + offset;
	struct perf_event_header header;
	struct trailer trailer;
	u8 joined[LONGEST_RECORD];

	memcpy(&header, bytes, sizeof(header));
	*at += max_u64(header.size, sizeof(header));
	if (header.size < sizeof(header) + sizeof(trailer) || header.size > LONGEST_RECORD)
		return false;
	if (header.size > before_wrap) {
		memcpy(joined, bytes, before_wrap);
		memcpy(joined + before_wrap, data, header.size - before_wrap);
		bytes = joined;
	}
	memcpy(&trailer, bytes + header.size - sizeof(trailer), sizeof(trailer));
	*record = (struct record){
		.time_ns = trailer.time_ns + (u64)rings->clock_offset_ns,
		.tid = trailer.tid,
		.pid = trailer.pid,
		.cpu = ring->cpu,
	};
	if (!decode(&header, bytes + sizeof(header), record))
		return false;
	if (record->kind == RECORD_LOST)
		return !rings->attr.read_format; /* otherwise it was counted when it happened */
	ring->last_ns = record->time_ns;
	return tid_is_thread(record->tid);
}

/* Returns whether the buffer was full. With `dropped`, switches are only counted. */
static bool consume(const struct rings *rings, struct ring *ring, struct sorter *sorter,
		    u64 *dropped)
{
	u64 head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	u64 tail = ring->page->data_tail;
	struct record record;

	for (u64 at = tail; at < head;) {
		if (!take_record(rings, ring, &at, &record))
			continue;
		if (dropped && record.kind == RECORD_SWITCH)
			++*dropped;
		else
			record_queue(sorter, 1U + ring->cpu, &record);
	}
	__atomic_store_n(&ring->page->data_tail, head, __ATOMIC_SEQ_CST);
	head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	return head - tail + LONGEST_RECORD > rings->size;
}

static u64 count_lost(const struct rings *rings, struct ring *ring)
{
	u64 lost = 0, values[2];

	vec_each(tap, &ring->taps) {
		if (!rings->attr.read_format ||
		    read(tap->fd, values, sizeof(values)) != sizeof(values))
			continue;
		lost += values[1] - tap->lost;
		tap->lost = values[1];
	}
	return lost;
}

/*
 * The kernel tells of a loss only with the next record that fits, and by then the other CPUs'
 * records would have been taken at face value. So a full buffer is reported at once. The gap is
 * somewhere in what came while we were reading, whose switches are therefore no use either.
 */
static void report_overflow(const struct rings *rings, struct ring *ring, struct sorter *sorter)
{
	struct record record = { .time_ns = ring->last_ns, .cpu = ring->cpu, .kind = RECORD_LOST };

	record.lost.count = count_lost(rings, ring);
	if (!record.lost.count && rings->attr.read_format)
		return;
	while (consume(rings, ring, sorter, &record.lost.count))
		record.lost.count += count_lost(rings, ring);
	record.lost.until_ns = clock_now_ns();
	record_queue(sorter, 1U + ring->cpu, &record);
}

void rings_drain(struct rings *rings, struct sorter *sorter)
{
	vec_each(ring, &rings->rings)
		if (consume(rings, ring, sorter, NULL))
			report_overflow(rings, ring, sorter);
}
