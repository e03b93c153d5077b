/* Reads the kernel's records out of the rings. */
#include <unistd.h>

#include "base/clock.h"
#include "capture/perf/rings.h"

enum { LONGEST_RECORD = 128 };

/* The end of every record. The CPU is that of the ring, which saves a quarter of a switch. */
struct trailer {
	u32 pid;
	u32 tid;
	u64 time_ns;
};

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
