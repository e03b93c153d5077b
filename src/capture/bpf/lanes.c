#include "capture/bpf/lanes.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/clock.h"

struct progress {
	u64 head;
	u64 dropped;
	u64 last_ns; /* the time of the last event taken */
};

struct lanes {
	struct lane *shared;
	const struct event *events;
	struct progress *progress;
	u32 count;
	u32 cpus;
	u32 size; /* events in each */
	u64 lost_until_ns;
};

static size_t events_bytes(const struct lanes *lanes)
{
	return (size_t)lanes->count * lanes->size * sizeof(struct event);
}

struct error *lanes_map(const struct sched_bpf *object, struct lanes **out)
{
	struct lanes *lanes = *out = NEW(struct lanes);

	lanes->count = bpf_map__max_entries(object->maps.lanes);
	lanes->cpus = object->rodata->setup.cpus;
	lanes->size = object->rodata->setup.lane_events;
	lanes->progress = xcalloc(lanes->count, sizeof(*lanes->progress));
	lanes->shared = mmap(NULL, lanes->count * sizeof(struct lane), PROT_READ | PROT_WRITE,
			     MAP_SHARED, bpf_map__fd(object->maps.lanes), 0);
	lanes->events = mmap(NULL, events_bytes(lanes), PROT_READ, MAP_SHARED,
			     bpf_map__fd(object->maps.lane_events), 0);
	if (lanes->shared == MAP_FAILED || lanes->events == MAP_FAILED)
		return error_fix(error_errno(errno, "cannot map the event buffers"),
				 "try a smaller --buffer");
	return NULL;
}

void lanes_free(struct lanes *lanes)
{
	if (!lanes)
		return;
	if (lanes->shared != MAP_FAILED)
		munmap(lanes->shared, lanes->count * sizeof(struct lane));
	if (lanes->events != MAP_FAILED)
		munmap((void *)lanes->events, events_bytes(lanes));
	free(lanes->progress);
	free(lanes);
}

void lanes_mark(struct lanes *lanes)
{
	for (u32 i = 0; i < lanes->count; i++)
		lanes->progress[i].head = __atomic_load_n(&lanes->shared[i].head, __ATOMIC_ACQUIRE);
}

/* Drops began after the last event taken, and ended when the lane was given back. */
static void report_loss(struct lanes *lanes, u32 number, struct sorter *sorter)
{
	struct progress *progress = &lanes->progress[number];
	u64 dropped = __atomic_load_n(&lanes->shared[number].dropped, __ATOMIC_SEQ_CST);
	struct event loss = { .time_ns = progress->last_ns,
			      .tid = TID_NONE,
			      .cpu = (u16)(number % lanes->cpus),
			      .kind = EV_LOST };

	if (dropped == progress->dropped)
		return;
	loss.lost.from_ns = progress->last_ns;
	loss.lost.until_ns = lanes->lost_until_ns = clock_now_ns();
	loss.lost.count = dropped - progress->dropped;
	progress->dropped = dropped;
	sorter_add(sorter, number, &loss);
}

static void drain(struct lanes *lanes, u32 number, struct sorter *sorter)
{
	const struct event *ring = lanes->events + (size_t)number * lanes->size;
	struct progress *progress = &lanes->progress[number];
	u64 tail = lanes->shared[number].tail;

	for (; tail != progress->head; tail++) {
		const struct event *event = &ring[tail & (lanes->size - 1)];

		sorter_add(sorter, number, event);
		progress->last_ns = event->time_ns;
	}
	__atomic_store_n(&lanes->shared[number].tail, tail, __ATOMIC_SEQ_CST);
	report_loss(lanes, number, sorter);
}

void lanes_drain(struct lanes *lanes, struct sorter *sorter)
{
	for (u32 number = 0; number < lanes->count; number++)
		drain(lanes, number, sorter);
}

u64 lanes_lost_until_ns(const struct lanes *lanes)
{
	return lanes->lost_until_ns;
}
