#include "capture/probes/processes.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/text.h"
#include "capture/perf_ring.h"

enum { RING_BYTES = 64 << 10 };

struct code_ring {
	int fd;
	struct perf_event_mmap_page *page;
};

struct probed_process {
	u32 pid;
	bool queued;
};

struct code_watch {
	VEC(struct code_ring) rings;
	struct map processes;
	u32_vec queue;
};

struct error *code_watch_open(int epoll_fd, struct code_watch **out)
{
	struct code_watch *watch = *out = NEW(struct code_watch);
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_DUMMY,
					.mmap = 1,
					.task = 1,
					.watermark = 1,
					.wakeup_watermark = 1 };

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		int fd = perf_event_open(&attr, -1, cpu);

		if (fd < 0 && errno == ENODEV) /* offline */
			continue;
		vec_push(&watch->rings,
			 (struct code_ring){ fd, fd < 0 ? NULL : perf_ring_map(fd, RING_BYTES) });
		if (!watch->rings.at[watch->rings.len - 1].page)
			return error_fix(error_errno(errno, "cannot watch for new code to probe"),
					 "--span needs root");
		epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN });
	}
	return NULL;
}

void code_watch_close(struct code_watch *watch)
{
	if (!watch)
		return;
	vec_each(ring, &watch->rings) {
		if (ring->page)
			perf_ring_unmap(ring->page);
		cleanup_fd(&ring->fd);
	}
	vec_free(&watch->rings);
	vec_free(&watch->queue);
	map_free(&watch->processes);
	free(watch);
}

static void enqueue(struct code_watch *watch, struct probed_process *process)
{
	if (!process || process->queued)
		return;
	process->queued = true;
	vec_push(&watch->queue, process->pid);
}

void code_watch_add(struct code_watch *watch, u32 pid)
{
	struct probed_process *process = map_slot(&watch->processes, pid, sizeof(*process));

	if (process->pid)
		return;
	process->pid = pid;
	enqueue(watch, process);
}

void code_watch_remove(struct code_watch *watch, u32 pid)
{
	struct probed_process *process = map_find(&watch->processes, pid);

	if (process)
		map_remove(&watch->processes, process);
}

static void take_record(void *context, const struct perf_event_header *header)
{
	struct code_watch *watch = context;
	struct cursor body =
		cursor_over(header + 1, header->size - sizeof(*header), BYTE_ORDER == BIG_ENDIAN);
	u32 pid = cursor_u32(&body);

	cursor_u32(&body); /* a mapping's tid, or the parent of a task */
	if (header->type == PERF_RECORD_LOST) {
		map_each(struct probed_process, process, &watch->processes)
			enqueue(watch, process);
	} else if (header->type == PERF_RECORD_EXIT && cursor_u32(&body) == pid) {
		code_watch_remove(watch, pid);
	} else if (header->type == PERF_RECORD_MMAP) {
		cursor_take(&body, 3 * sizeof(u64)); /* the address, length and offset */
		if (!starts_with(cursor_string(&body), "//anon"))
			enqueue(watch, map_find(&watch->processes, pid));
	}
}

u32 code_watch_next(struct code_watch *watch)
{
	if (!watch->queue.len)
		vec_each(ring, &watch->rings)
			perf_ring_read(ring->page, take_record, watch);
	while (watch->queue.len) {
		struct probed_process *process =
			map_find(&watch->processes, watch->queue.at[--watch->queue.len]);

		if (process) {
			process->queued = false;
			return process->pid;
		}
	}
	return 0;
}
