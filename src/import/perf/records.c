#include "import/perf/records.h"

#include <linux/perf_event.h>
#include <stdint.h>

#include "import/load.h"

#define FORMAT_LOST (1U << 4)

/* What every record can say about where it came from. */
struct sample_id {
	u64 time_ns;
	u32 pid;
	u32 tid;
	u32 cpu;
};

/* `record` holds at least the layout's size. */
CORE_INLINE struct sample_id origin_of(const struct perf_file *file, const u8 *record,
				       const struct id_layout *layout)
{
	struct sample_id origin = { .tid = TID_NONE, .cpu = CPU_NONE };

	if (layout->tid >= 0) {
		origin.pid = load_u32(record + layout->tid, file->big_endian);
		origin.tid = load_u32(record + layout->tid + sizeof(u32), file->big_endian);
	}
	if (layout->time >= 0)
		origin.time_ns = load_u64(record + layout->time, file->big_endian);
	if (layout->cpu >= 0) {
		origin.cpu = load_u32(record + layout->cpu, file->big_endian);
		if (origin.cpu >= (file->cpu_count ?: MAX_CPUS))
			origin.cpu = origin.cpu == (u32)-1 ? CPU_NONE : MAX_CPUS;
	}
	return origin;
}

/* The id is in the same place for all of a file's events. `offset` is -1 if there is none. */
CORE_INLINE const struct perf_attr *attr_at(struct perf_file *file, const u8 *record, size_t size,
					    ptrdiff_t offset)
{
	if (file->attrs.len == 1 || offset < 0)
		return file->attrs.at;
	if (offset + sizeof(u64) > size)
		return NULL;

	u64 id = load_u64(record + offset, file->big_endian);

	return id ? perf_file_find(file, id) : file->attrs.at; /* 0 is for perf's own records */
}

CORE_INLINE void skip_counters(struct cursor *body, u64 format)
{
	u64 times = __builtin_popcountll(
		format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	u64 each = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST));
	u64 count = format & PERF_FORMAT_GROUP ? min_u64(cursor_u64(body), UINT16_MAX) : 1;

	cursor_take(body, (times + count * each) * sizeof(u64));
}

CORE_INLINE struct cursor take_chain(struct cursor *body)
{
	u64 size = min_u64(cursor_u64(body), UINT16_MAX) * sizeof(u64);
	const u8 *addresses = cursor_take(body, size);

	return cursor_over(addresses, addresses ? size : 0, body->big_endian);
}

/* `tp` is the trace's draft. */
CORE_INLINE void add(struct records *records, struct tracepoint *tp, const struct sample_id *origin)
{
	tp->time_ns = origin->time_ns;
	tp->cpu = origin->cpu;
	if (trace_add_draft(records->trace, tp))
		records->newest_ns = max_u64(records->newest_ns, origin->time_ns);
}

static bool wants_stack(const struct perf_file *file, const struct tracepoint *tp)
{
	if (tp->kind == TP_SWITCH)
		return tp->tid != TID_IDLE;
	return file->stacks.wakers && (tp->kind == TP_WAKING || tp->kind == TP_WAKEUP) &&
	       tp->context == CONTEXT_THREAD;
}

__attribute__((noinline)) static void read_tracepoint(struct records *records,
						      const struct perf_attr *attr,
						      const u8 *sample, size_t sample_size)
{
	struct cursor body = { sample + attr->sample.size, sample + sample_size,
			       records->file->big_endian };
	struct sample_id origin = origin_of(records->file, sample, &attr->sample);
	struct tracepoint *tp = trace_draft(records->trace, origin.cpu);
	struct cursor chain = {};

	*tp = attr->blank;
	if (attr->sample_type & PERF_SAMPLE_READ)
		skip_counters(&body, attr->read_format);
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		chain = take_chain(&body);

	u32 size = cursor_u32(&body);
	const u8 *payload = cursor_take(&body, size);

	if (body.overrun || !origin.time_ns ||
	    !format_decode(&attr->format, payload, size, tp, records->trace)) {
		trace_add_damaged(records->trace);
		return;
	}
	if (origin.tid == tp->current)
		tp->current_pid = origin.pid;
	else if (tp->kind == TP_SWITCH && origin.tid != TID_NONE && origin.tid != tp->tid)
		records->file->reader->hints.foreign_ids = true;
	if (chain.at != chain.end && records->chains && wants_stack(records->file, tp))
		tp->stack =
			chains_keep_stack(records->chains, origin.pid,
					  (struct perf_stack){ chain, body, attr->register_mask });
	add(records, tp, &origin);
}

/* Without a call chain, the sampled address is a chain of one. */
__attribute__((noinline)) static void
read_profile(struct records *records, const struct perf_attr *attr, const u8 *sample, size_t size)
{
	bool big_endian = records->file->big_endian;
	struct cursor body = { sample + attr->sample.size, sample + size, big_endian };
	struct sample_id origin = origin_of(records->file, sample, &attr->sample);
	u64 ip = load_u64(sample + attr->sample.tid - sizeof(u64), big_endian);
	u64 alone[] = { ip >> 63 ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER, ip };
	struct cursor chain = cursor_over(alone, sizeof(alone), BYTE_ORDER == BIG_ENDIAN);

	if (attr->sample_type & PERF_SAMPLE_READ)
		skip_counters(&body, attr->read_format);
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		chain = take_chain(&body);
	if (attr->sample_type & PERF_SAMPLE_RAW)
		cursor_take(&body, cursor_u32(&body));
	if (body.overrun || !origin.time_ns) {
		trace_add_damaged(records->trace);
		return;
	}

	struct tracepoint *tp = trace_draft(records->trace, origin.cpu);

	*tp = tracepoint_blank(TP_PROFILE);
	tp->tid = origin.tid;
	if (tid_is_thread(tp->tid))
		tp->stack = chains_keep_stack(
			records->chains, origin.pid,
			(struct perf_stack){ chain, body, attr->register_mask, true });
	add(records, tp, &origin);
}

static inline void read_other_sample(struct records *records, const struct perf_attr *attr,
				     const u8 *sample)
{
	struct sample_id origin = origin_of(records->file, sample, &attr->sample);

	/* A hardware event can be reported late, or for a guest. */
	trace_add_other(records->trace, origin.time_ns, origin.cpu,
			attr->type == PERF_TYPE_TRACEPOINT ? origin.tid : TID_NONE);
}

void records_read_sample(struct records *records, const u8 *sample, size_t size)
{
	struct perf_file *file = records->file;
	const struct perf_attr *attr = attr_at(file, sample, size, file->attrs.at->sample.id);

	if (!attr || size < (size_t)attr->sample.size)
		trace_add_damaged(records->trace);
	else if (attr->format.kind != TP_NONE)
		read_tracepoint(records, attr, sample, size);
	else if (attr->is_profile)
		read_profile(records, attr, sample, size);
	else if (attr->sample.time >= 0)
		read_other_sample(records, attr, sample);
}

/* Cuts the trailer off `body`. */
static bool read_trailer(struct records *records, struct cursor *body, struct sample_id *origin)
{
	const struct id_layout *first = &records->file->attrs.at->trailer;
	ptrdiff_t size = cursor_left(body);
	const struct perf_attr *attr = attr_at(records->file, body->at, size,
					       first->id < 0 ? -1 : size - first->size + first->id);

	if (!attr || size < attr->trailer.size)
		return false;
	body->end -= attr->trailer.size;
	*origin = origin_of(records->file, body->end, &attr->trailer);
	return true;
}

static void read_switch(struct tracepoint *tp, u16 misc, struct cursor *body,
			const struct sample_id *origin)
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
		      struct cursor *body, const struct sample_id *origin)
{
	tp->pid = cursor_u32(body);

	u32 parent_pid = cursor_u32(body);

	tp->tid = cursor_u32(body);
	tp->other_tid = cursor_u32(body);
	/* perf makes up a fork without a time for each thread that it finds. */
	if (!origin->time_ns && fork && tp->pid == tp->tid)
		trace_name_parent(records->trace, tp->pid, parent_pid);
	if (!origin->time_ns)
		return;
	tp->kind = fork ? TP_PERF_FORK : TP_PERF_EXIT;
	if (records->chains && fork)
		tp->stack = chains_keep_fork(records->chains, parent_pid, tp->pid);
}

static void read_lost(struct records *records, struct cursor *body, const struct sample_id *origin)
{
	cursor_u64(body); /* the id */

	u64 count = min_u64(cursor_u64(body), UINT32_MAX);

	records->lost += count;
	trace_add_loss(records->trace, origin->cpu, origin->time_ns ?: NEVER, count);
}

static void read_side_band(struct records *records, u32 type, u16 misc, struct cursor body)
{
	struct tracepoint tp = tracepoint_blank(TP_NONE);
	struct sample_id origin;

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
	if (body.overrun) {
		trace_add_damaged(records->trace);
	} else if (tp.kind != TP_NONE || tp.stack) {
		struct tracepoint *draft = trace_draft(records->trace, origin.cpu);

		*draft = tp;
		add(records, draft, &origin);
	}
}

void records_read(struct records *records, u32 type, u16 misc, const u8 *body, size_t size)
{
	bool big_endian = records->file->big_endian;
	const u32 side_band = BIT(PERF_RECORD_MMAP) | BIT(PERF_RECORD_LOST) |
			      BIT(PERF_RECORD_COMM) | BIT(PERF_RECORD_EXIT) |
			      BIT(PERF_RECORD_FORK) | BIT(PERF_RECORD_MMAP2) |
			      BIT(PERF_RECORD_SWITCH) | BIT(PERF_RECORD_SWITCH_CPU_WIDE);

	if (!records->file->attrs.len)
		trace_add_damaged(records->trace);
	else if (type == PERF_RECORD_LOST_SAMPLES && size >= sizeof(u64))
		records->lost_samples += min_u64(load_u64(body, big_endian), UINT32_MAX);
	else if (type < 32 && (side_band & BIT(type)))
		read_side_band(records, type, misc, cursor_over(body, size, big_endian));
}
