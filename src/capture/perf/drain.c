/* Reads the kernel's records out of the rings. */
#include <unistd.h>

#include "base/clock.h"
#include "capture/perf/rings.h"

enum { LONGEST_RECORD = 128, LONGEST_SAMPLE = 18 << 10 };

/* The end of every record. It has no CPU, since each ring holds one CPU's records. */
struct trailer {
	u32 pid;
	u32 tid;
	u64 time_ns;
};

/* Returns false for a record of no interest. `body` follows the header. */
static bool decode(const struct perf_event_header *header, const u8 *body,
		   struct task_record *record)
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
	case PERF_RECORD_SAMPLE:
		record->kind = RECORD_PROFILE;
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

struct drain {
	const struct cpu_rings *rings;
	struct cpu_ring *ring;
	struct sorter *sorter;
	u64 *dropped; /* if set, switches are only counted here */
};

static void take_record(void *context, const struct perf_event_header *header)
{
	const struct drain *drain = context;
	const struct trailer *trailer =
		header->type == PERF_RECORD_SAMPLE /* which starts with the same words */
			? (const struct trailer *)(header + 1)
			: (const struct trailer *)((const u8 *)header + header->size) - 1;
	struct task_record record = {
		.time_ns = trailer->time_ns + (u64)drain->rings->clock_offset_ns,
		.tid = trailer->tid,
		.pid = trailer->pid,
		.cpu = drain->ring->cpu,
	};

	if (header->type != PERF_RECORD_SWITCH && header->type != PERF_RECORD_SWITCH_CPU_WIDE)
		record.site = stack_ids_add_record(drain->rings->profile.ids, header);
	if (!decode(header, (const u8 *)(header + 1), &record))
		return;
	if (record.kind != RECORD_LOST)
		drain->ring->last_ns = record.time_ns;
	/* With a read format, the loss was counted when it happened. */
	if (record.kind == RECORD_LOST ? drain->rings->attr.read_format
				       : !tid_is_thread(record.tid))
		return;
	if (drain->dropped && record.kind == RECORD_SWITCH)
		++*drain->dropped;
	else
		record_queue(drain->sorter, 1U + record.cpu, &record);
}

/* Returns whether the buffer was full. */
static bool consume(struct drain drain)
{
	return perf_ring_read(drain.ring->page, take_record, &drain) <
	       (drain.rings->profile.ids ? LONGEST_SAMPLE : LONGEST_RECORD);
}

static u64 count_lost(const struct cpu_rings *rings, struct cpu_ring *ring)
{
	u64 lost = 0, values[2];

	vec_each(event, &ring->events) {
		if (!rings->attr.read_format ||
		    read(event->fd, values, sizeof(values)) != sizeof(values))
			continue;
		lost += values[1] - event->lost;
		event->lost = values[1];
	}
	return lost;
}

/*
 * The kernel reports a loss only with the next record that fits, which is too late to distrust the
 * other CPUs' records, so a full buffer is reported at once. Switches that were written while we
 * read are dropped too, because the gap lies somewhere among them.
 */
static void report_overflow(const struct cpu_rings *rings, struct cpu_ring *ring,
			    struct sorter *sorter)
{
	struct task_record record = { .time_ns = ring->last_ns,
				      .cpu = ring->cpu,
				      .kind = RECORD_LOST };

	record.lost.count = count_lost(rings, ring);
	if (!record.lost.count && rings->attr.read_format)
		return;
	while (consume((struct drain){ rings, ring, sorter, &record.lost.count }))
		record.lost.count += count_lost(rings, ring);
	record.lost.until_ns = clock_now_ns();
	record_queue(sorter, 1U + ring->cpu, &record);
}

void rings_drain(struct cpu_rings *rings, struct sorter *sorter)
{
	vec_each(ring, &rings->rings)
		if (consume((struct drain){ rings, ring, sorter }))
			report_overflow(rings, ring, sorter);
}
