#include "capture/perf/rings.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/parse.h"
#include "capture/doctor/host.h"
#include "capture/machine.h"
#include "capture/procfs/task.h"

enum {
	FORMAT_LOST = 1 << 4, /* PERF_FORMAT_LOST, from Linux 6.0 */
	RESERVED_FILES = 16,
	/* By default the buffers share this much, within the two bounds for one. */
	ALL_BUFFERS = 4 << 20,
	LARGEST_BUFFER = 2 << 20,
	SMALLEST_BUFFER = 512 << 10, /* what any user may lock for each CPU */
};

/* Threads come and go, so each buffer belongs to an idle event on ourselves. */
static int open_owner(struct cpu_rings *rings, int cpu)
{
	struct perf_event_attr attr = rings->attr;
	bool machine = rings->scope == SCOPE_MACHINE;

	attr.inherit = 0;
	attr.disabled = !machine;
	attr.watermark = 1;
	attr.wakeup_watermark = (u32)(rings->size / 4);
	return perf_event_open(&attr, machine ? -1 : 0, cpu);
}

static void close_rings(struct cpu_rings *rings)
{
	vec_each(ring, &rings->rings) {
		perf_ring_unmap(ring->page);
		vec_each(event, &ring->events)
			close(event->fd);
		vec_free(&ring->events);
	}
	rings->rings.len = 0;
}

static struct error *refusal(const struct cpu_rings *rings, int errnum)
{
	if (errnum == EMFILE)
		return error_denied("perf events need more than %llu open files; raise `ulimit -n`",
				    rings->file_limit);
	return host_perf_refusal(errnum, rings->scope == SCOPE_MACHINE);
}

/* Sets `*too_large` if a smaller size may do. */
static struct error *open_rings(struct cpu_rings *rings, const u32_vec *cpus, bool *too_large)
{
	vec_each(cpu, cpus) {
		struct cpu_ring ring = { .cpu = (u16)*cpu, .last_ns = clock_now_ns() };
		int fd = open_owner(rings, (int)*cpu);

		if (fd < 0 && errno == EINVAL && rings->attr.read_format) {
			rings->attr.read_format = 0;
			fd = open_owner(rings, (int)*cpu);
		}
		if (fd < 0 && errno == ENODEV)
			continue; /* offline */
		if (fd < 0)
			return refusal(rings, errno);
		ring.page = perf_ring_map(fd, rings->size);
		vec_push(&ring.events, (struct perf_event_fd){ .fd = fd });
		vec_push(&rings->rings, ring);
		*too_large = !ring.page;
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

struct error *rings_open(struct cpu_rings *rings, enum rings_scope scope,
			 const struct capture_request *request)
{
	u64 buffer_bytes = request->buffer_bytes;
	AUTO_VEC u32_vec cpus = { 0 };

	list_cpus(&cpus);
	*rings = (struct cpu_rings){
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
		.size = (size_t)getpagesize(),
		.clock_offset_ns = machine_clock_offset_ns(),
		.file_limit = file_raise_limit(),
	};
	TRY(perf_profile_open(&rings->profile, request, &rings->attr));
	if (!buffer_bytes)
		buffer_bytes = min_u64(max_u64(ALL_BUFFERS / max_u64(cpus.len, 1), SMALLEST_BUFFER),
				       LARGEST_BUFFER);
	/* A sample must fit, and leave the ring less than full. */
	if (rings->profile.ids)
		buffer_bytes = max_u64(buffer_bytes, SMALLEST_BUFFER);
	while (2 * rings->size <= min_u64(buffer_bytes, 1U << 30))
		rings->size *= 2;
	for (; rings->size >= (rings->profile.ids ? SMALLEST_BUFFER / 4 : (size_t)getpagesize());
	     rings->size /= 2) {
		bool too_large = false;

		TRY(open_rings(rings, &cpus, &too_large));
		if (!too_large)
			return NULL;
		close_rings(rings);
	}
	return error_denied("no locked memory is left for perf buffers; "
			    "raise `ulimit -l`, or end another profiler");
}

void rings_close(struct cpu_rings *rings)
{
	close_rings(rings);
	vec_free(&rings->rings);
	perf_profile_close(&rings->profile);
}

int rings_watch(const struct cpu_rings *rings, int epoll_fd)
{
	vec_each(ring, &rings->rings)
		if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, ring->events.at[0].fd,
			      &(struct epoll_event){ .events = EPOLLIN }))
			return errno;
	return 0;
}

/* An inherited event cannot be mapped unless it is bound to a CPU, hence one for each. */
static int attach_on(struct cpu_rings *rings, struct cpu_ring *ring, u32 tid)
{
	int fd = perf_event_open(&rings->attr, (pid_t)tid, ring->cpu);

	if (fd < 0)
		return errno;

	int errnum = (u64)fd + RESERVED_FILES >= rings->file_limit ? EMFILE : 0;

	if (!errnum && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->events.at[0].fd))
		errnum = errno == ENODEV ? ESRCH : errno;
	if (errnum)
		close(fd);
	else
		vec_push(&ring->events, (struct perf_event_fd){ .fd = fd });
	return errnum;
}

int rings_attach(struct cpu_rings *rings, u32 tid)
{
	if (rings->scope == SCOPE_MACHINE)
		return 0;
	vec_each(ring, &rings->rings) {
		int errnum = attach_on(rings, ring, tid);

		if (!errnum)
			continue;
		for (struct cpu_ring *done = rings->rings.at; done < ring; done++)
			close(done->events.at[--done->events.len].fd);
		return errnum;
	}
	return 0;
}

void rings_prune(struct cpu_rings *rings)
{
	if (rings->rings.at[0].events.len < rings->events_after_pruning * 5 / 4 + 8)
		return;
	vec_each(ring, &rings->rings) {
		for (size_t i = ring->events.len - 1; i; i--) {
			struct pollfd ended = { .fd = ring->events.at[i].fd };

			if (poll(&ended, 1, 0) <= 0)
				continue;
			close(ended.fd);
			ring->events.at[i] = ring->events.at[--ring->events.len];
		}
	}
	rings->events_after_pruning = rings->rings.at[0].events.len;
}
