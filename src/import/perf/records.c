#include "import/perf/records.h"

#include <linux/perf_event.h>
#include <stdint.h>

#define FORMAT_LOST (1U << 4)

/* What every record can say about where it came from. */
struct origin {
	u64 time_ns;
	u32 pid;
	u32 tid;
	u32 cpu;
};

static inline struct cursor field_at(struct cursor record, size_t offset)
{
	return (struct cursor){ record.at + offset, record.at + offset + sizeof(u64),
				record.big_endian };
}

/* `record` holds at least the layout's size. */
static inline struct origin origin_of(struct records *records, struct cursor record,
				      const struct id_layout *layout)
{
	struct origin origin = { .tid = TID_NONE, .cpu = CPU_NONE };
	struct cursor field;

	if (layout->tid >= 0) {
		field = field_at(record, layout->tid);
		origin.pid = cursor_u32(&field);
		origin.tid = cursor_u32(&field);
	}
	if (layout->time >= 0) {
		field = field_at(record, layout->time);
		origin.time_ns = cursor_u64(&field);
	}
	if (layout->cpu >= 0) {
		field = field_at(record, layout->cpu);
		origin.cpu = cursor_u32(&field);
		if (origin.cpu >= (records->file->cpu_count ?: MAX_CPUS))
			origin.cpu = origin.cpu == (u32)-1 ? CPU_NONE : MAX_CPUS;
	}
	return origin;
}

/* The id is in the same place for all of a file's events. `offset` is -1 if there is none. */
static inline const struct perf_attr *attr_at(struct perf_file *file, struct cursor record,
					      ptrdiff_t offset)
{
	if (file->attrs.len == 1 || offset < 0)
		return file->attrs.at;
	if (offset + sizeof(u64) > cursor_left(&record))
		return NULL;

	struct cursor field = field_at(record, offset);
	u64 id = cursor_u64(&field);

	return id ? perf_file_find(file, id) : file->attrs.at; /* 0 is for perf's own records */
}

static void skip_counters(struct cursor *body, u64 format)
{
	u64 times = __builtin_popcountll(
		format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	u64 each = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST));
	u64 count = format & PERF_FORMAT_GROUP ? min_u64(cursor_u64(body), UINT16_MAX) : 1;

	cursor_take(body, (times + count * each) * sizeof(u64));
}

static struct cursor take_chain(struct cursor *body)
{
	u64 size = min_u64(cursor_u64(body), UINT16_MAX) * sizeof(u64);
	const u8 *addresses = cursor_take(body, size);

	return cursor_over(addresses, addresses ? size : 0, body->big_endian);
}

static void add(struct records *records, struct tracepoint *tp, const struct origin *origin)
{
	tp->time_ns = origin->time_ns;
	tp->cpu = origin->cpu;
	if (trace_add(records->trace, tp))
		records->newest_ns = max_u64(records->newest_ns, origin->time_ns);
}

static void read_tracepoint(struct records *records, const struct perf_attr *attr,
			    struct cursor body)
{
	struct origin origin = origin_of(records, body, &attr->sample);
	struct tracepoint tp = tracepoint_blank(attr->format.kind);
	struct cursor chain = cursor_over(NULL, 0, false);

	cursor_take(&body, attr->sample.size);
	if (attr->sample_type & PERF_SAMPLE_READ)
		skip_counters(&body, attr->read_format);
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		chain = take_chain(&body);

	u32 size = cursor_u32(&body);
	const u8 *payload = cursor_take(&body, size);

	if (body.overrun || !origin.time_ns ||
	    !format_decode(&attr->format, payload, size, &tp, records->trace)) {
		trace_add_damaged(records->trace);
		return;
	}
	if (origin.tid == tp.current)
		tp.current_pid = origin.pid;
	else if (tp.kind == TP_SWITCH && origin.tid != TID_NONE && origin.tid != tp.tid)
		records->file->reader->hints.foreign_ids = true;
	if (tp.kind == TP_SWITCH && tp.tid != TID_IDLE && cursor_left(&chain) && records->chains)
		tp.stack = chains_keep_chain(records->chains, origin.pid, chain);
	add(records, &tp, &origin);
}

static void read_sample(struct records *records, struct cursor body)
{
	struct perf_file *file = records->file;
	const struct perf_attr *attr = attr_at(file, body, file->attrs.at->sample.id);

	if (!attr || cursor_left(&body) < (size_t)attr->sample.size) {
		trace_add_damaged(records->trace);
	} else if (attr->format.kind != TP_NONE) {
		read_tracepoint(records, attr, body);
	} else if (attr->sample.time >= 0) {
		struct cursor field = field_at(body, attr->sample.time);

		trace_add_time(records->trace, cursor_u64(&field));
	}
}

/* Cuts the trailer off `body`. */
static bool read_trailer(struct records *records, struct cursor *body, struct origin *origin)
{
	const struct id_layout *first = &records->file->attrs.at->trailer;
	ptrdiff_t size = cursor_left(body);
	const struct perf_attr *attr =
		attr_at(records->file, *body, first->id < 0 ? -1 : size - first->size + first->id);

	if (!attr || size < attr->trailer.size)
		return false;
	body->end -= attr->trailer.size;
	*origin = origin_of(records, cursor_over(body->end, attr->trailer.size, body->big_endian),
			    &attr->trailer);
	return true;
}

static void read_switch(struct tracepoint *tp, u16 misc, struct cursor *body,
			const struct origin *origin)
{
	tp->kind = misc & PERF_RECORD_MISC_SWITCH_OUT ? TP_PERF_OUT : TP_PERF_IN;
	tp->value = !!(misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
	tp->tid = origin->tid;
	tp->pid = origin->pid;
	if (cursor_left(body) >= 2 * sizeof(u32)) {
		cursor_u32(body); /* the other task's pid */
		tp->other_tid = cursor_u32(body);
	}
}

static void read_comm(struct records *records, struct tracepoint *tp, u16 misc, struct cursor *body)
{
	tp->kind = TP_PERF_COMM;
	tp->pid = cursor_u32(body);
	tp->tid = cursor_u32(body);
	tracepoint_set_name(tp, ROLE_COMM, (const char *)body->at, cursor_left(body));
	if (records->chains && (misc & PERF_RECORD_MISC_COMM_EXEC))
		tp->stack = chains_keep_exec(records->chains, tp->pid);
}

static void read_task(struct records *records, struct tracepoint *tp, bool fork,
		      struct cursor *body, const struct origin *origin)
{
	tp->pid = cursor_u32(body);

	u32 parent_pid = cursor_u32(body);

	tp->tid = cursor_u32(body);
	tp->other_tid = cursor_u32(body);
	/* perf makes up a fork without a time for each thread that it finds. */
	if (!origin->time_ns)
		return;
	tp->kind = fork ? TP_PERF_FORK : TP_PERF_EXIT;
	if (records->chains && fork)
		tp->stack = chains_keep_fork(records->chains, parent_pid, tp->pid);
}

static void read_lost(struct records *records, struct cursor *body, const struct origin *origin)
{
	cursor_u64(body); /* the id */

	u64 count = min_u64(cursor_u64(body), UINT32_MAX);

	records->lost += count;
	trace_add_loss(records->trace, origin->cpu, origin->time_ns ?: NEVER, count);
}

static void read_side_band(struct records *records, u32 type, u16 misc, struct cursor body)
{
	struct tracepoint tp = tracepoint_blank(TP_NONE);
	struct origin origin;

	if (!read_trailer(records, &body, &origin)) {
		trace_add_damaged(records->trace);
		return;
	}
	if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE)
		read_switch(&tp, misc, &body, &origin);
	else if (type == PERF_RECORD_COMM)
		read_comm(records, &tp, misc, &body);
	else if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT)
		read_task(records, &tp, type == PERF_RECORD_FORK, &body, &origin);
	else if (type == PERF_RECORD_LOST)
		read_lost(records, &body, &origin);
	else if (records->chains)
		tp.stack =
			chains_keep_mapping(records->chains, type == PERF_RECORD_MMAP2, misc, body);
	if (body.overrun)
		trace_add_damaged(records->trace);
	else if (tp.kind != TP_NONE || tp.stack)
		add(records, &tp, &origin);
}

void records_read(struct records *records, u32 type, u16 misc, struct cursor body)
{
	const u32 side_band = BIT(PERF_RECORD_MMAP) | BIT(PERF_RECORD_LOST) |
			      BIT(PERF_RECORD_COMM) | BIT(PERF_RECORD_EXIT) |
			      BIT(PERF_RECORD_FORK) | BIT(PERF_RECORD_MMAP2) |
			      BIT(PERF_RECORD_SWITCH) | BIT(PERF_RECORD_SWITCH_CPU_WIDE);

	if (!records->file->attrs.len)
		trace_add_damaged(records->trace);
	else if (type == PERF_RECORD_SAMPLE)
		read_sample(records, body);
	else if (type == PERF_RECORD_LOST_SAMPLES)
		records->lost_samples += min_u64(cursor_u64(&body), UINT32_MAX);
	else if (type < 32 && (side_band & BIT(type)))
		read_side_band(records, type, misc, body);
}
