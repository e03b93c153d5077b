#include "import/trace.h"

#include "base/text.h"
#include "import/trace_private.h"

#define TID_LIMIT (1U << 22) /* the kernel's PID_MAX_LIMIT */

bool trace_has_switches(const struct trace *trace)
{
	return trace->has_switches;
}

struct error *trace_refuse(struct trace *trace, struct error *error)
{
	/* Once events have been delivered, it is too late for anything but a note. */
	trace->has_switches &= trace->source.info.kind != NULL;
	return error;
}

void trace_add_damaged(struct trace *trace)
{
	trace->damaged++;
}

struct marker_table *trace_markers(struct trace *trace)
{
	return &trace->markers;
}

static bool cpu_is_valid(u32 cpu)
{
	return cpu < MAX_CPUS || cpu == CPU_NONE;
}

static bool tid_is_valid(u32 tid)
{
	return tid + 1 <= TID_LIMIT; /* TID_NONE wraps around */
}

/* Whether the numbers that its kind needs are there and possible. */
static bool is_valid(const struct tracepoint *tp)
{
	if (tp->kind == TP_SWITCH && (tp->tid == TID_NONE || tp->other_tid == TID_NONE))
		return false;
	if (tp->kind == TP_MIGRATE && (tp->from_cpu == CPU_NONE || tp->to_cpu == CPU_NONE))
		return false;
	return cpu_is_valid(tp->cpu) && cpu_is_valid(tp->from_cpu) && cpu_is_valid(tp->to_cpu) &&
	       tid_is_valid(tp->tid) && tid_is_valid(tp->other_tid) && tid_is_valid(tp->current);
}

static bool is_stand_in_switch(const struct trace *trace, const struct tracepoint *tp)
{
	return trace->reader->hints.exported && tp->kind == TP_SWITCH && tp->cpu < MAX_CPUS &&
	       tp->tid != TID_NONE && tp->other_tid != TID_NONE &&
	       (tp->tid == TID_FOREIGN || tid_is_valid(tp->tid)) &&
	       (tp->other_tid == TID_FOREIGN || tid_is_valid(tp->other_tid));
}

struct tracepoint *trace_draft(struct trace *trace, u32 cpu)
{
	return queue_draft(&trace->queue, cpu);
}

bool trace_add(struct trace *trace, const struct tracepoint *tp)
{
	struct tracepoint *draft = trace_draft(trace, tp->cpu);

	*draft = *tp;
	return trace_add_draft(trace, draft);
}

bool trace_add_draft(struct trace *trace, struct tracepoint *tp)
{
	bool timeless = tracepoint_is_timeless(tp->kind);

	if (!(is_valid(tp) || is_stand_in_switch(trace, tp)) ||
	    (!timeless && !queue_add_time(&trace->queue, tp->time_ns))) {
		trace->damaged++;
		return false;
	}
	if (tp->kind == TP_SWITCH || tp->kind == TP_PERF_IN || tp->kind == TP_PERF_OUT)
		trace->has_switches = true;
	queue_add(&trace->queue, tp);
	return true;
}

static __attribute__((noinline)) void add_other(struct trace *trace, u64 time_ns, u32 cpu, u32 tid)
{
	struct tracepoint tp = tracepoint_blank(TP_OTHER);

	tp.time_ns = time_ns;
	tp.cpu = cpu;
	tp.current = tid;
	if (tid_is_valid(tid) && time_ns >= trace->queue.cpus.at[queue_cpu_index(cpu)].last_ns)
		trace_add(trace, &tp);
}

void trace_add_other(struct trace *trace, u64 time_ns, u32 cpu, u32 tid)
{
	if (queue_add_time(&trace->queue, time_ns) && queue_contradicts(&trace->queue, cpu, tid))
		add_other(trace, time_ns, cpu, tid);
}

void trace_add_loss(struct trace *trace, u32 cpu, u64 until_ns, u64 count)
{
	if (until_ns != NEVER && !queue_add_time(&trace->queue, until_ns))
		until_ns = NEVER;
	queue_add_loss(&trace->queue, cpu < MAX_CPUS ? cpu : CPU_NONE, until_ns, count);
}

void trace_restart(struct trace *trace, u64 time_ns)
{
	if (time_ns > trace->queue.last_ns)
		queue_pause(&trace->queue);
}

void trace_release(struct trace *trace, u64 time_ns)
{
	queue_release(&trace->queue, min_u64(time_ns, trace->queue.last_ns));
}

u32 trace_stack(struct trace *trace, const char *frames)
{
	size_t size = strlen(frames);
	u32 *id = map_find_key(&trace->stacks, frames, size);

	if (id || !size || trace->stack_bytes > MAX_STACK_BYTES)
		return id ? *id : 0;
	id = map_slot_key(&trace->stacks, frames, size, sizeof(*id));
	*id = map_count(&trace->stacks);
	trace->stack_bytes += size;
	vec_push(&trace->texts, (struct pending_text){ TEXT_STACK, *id, xstrdup(frames) });
	return *id;
}

u32 trace_caller(struct trace *trace, const char *function, size_t size)
{
	if (!size || is_digit(*function) || starts_with(function, "ffff"))
		return 0;
	return trace_stack(trace, text_label("%.*s_[k]", (int)min_u64(size, 64), function).s);
}

void trace_name_irq(struct trace *trace, u32 irq, const char *name, size_t size)
{
	if (irq >= IRQ_NONE || !size || *vec_slot(&trace->named_irqs, irq))
		return;
	trace->named_irqs.at[irq] = true;
	vec_push(&trace->texts,
		 (struct pending_text){ TEXT_IRQ, irq, xstrndup(name, min_u64(size, 64)) });
}

void trace_name_parent(struct trace *trace, u32 pid, u32 parent_pid)
{
	vec_push(&trace->texts,
		 (struct pending_text){ TEXT_PARENT, pid, xasprintf("%u", parent_pid) });
}

void trace_note(struct trace *trace, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO_FREE char *note = xvasprintf(format, args);

	va_end(args);
	vec_push(&trace->texts, (struct pending_text){ TEXT_NOTE, 0, text_clean(note) });
}

static void note_late_kinds(struct trace *trace)
{
	u32 ignored = trace->translator.ignored, features = trace->survey.features;

	if (!survey_uses(&trace->survey, TP_SWITCH) || trace->survey.scope == SCOPE_PER_TASK)
		return;
	if (!(features & FEATURE_WAKEUPS) && (ignored & (BIT(TP_WAKING) | BIT(TP_WAKEUP))))
		trace_note(trace, "Wakeup events start only late in the trace, and were not used.");
	if (!(features & FEATURE_MIGRATIONS) && (ignored & BIT(TP_MIGRATE)))
		trace_note(trace,
			   "Migration events start only late in the trace, and were not used.");
}

static void note_order(struct trace *trace)
{
	const struct queue *queue = &trace->queue;
	u64 clamped = queue->clamped + trace->translator.skewed;

	if (queue->duplicates)
		trace_note(trace, "Left out %s that the trace holds twice.",
			   text_count(queue->duplicates, "event").s);
	if (clamped)
		trace_note(
			trace,
			"The clock steps back in %s, by at most 1 ms; the events there were put in "
			"the order in which they must have happened.",
			text_count(clamped, "place").s);
	if (queue->late)
		trace_note(trace, "Moved %s that came too far out of order to a later time.",
			   text_count(queue->late, "event").s);
	if (queue->dropped)
		trace_note(trace,
			   "Left out %s that came long after later ones. If the file holds several "
			   "traces, pass one at a time.",
			   text_count(queue->dropped, "event").s);
}

static void note_markers(struct trace *trace)
{
	const struct marker_table *markers = &trace->markers;

	if (markers->asynchronous || markers->counters)
		vec_push(&trace->texts,
			 (struct pending_text){
				 TEXT_MARKER, 0,
				 xasprintf(
					 "Left out %s and %s. Only spans that begin and end on one "
					 "thread can be used.",
					 text_count(markers->asynchronous, "asynchronous span").s,
					 text_count(markers->counters, "counter value").s) });
	if (markers->too_many_names)
		trace_note(trace,
			   "Markers beyond the first 65,536 distinct names are called (other).");
}

void trace_note_anomalies(struct trace *trace)
{
	if (trace->reader->next_file_offset)
		trace_note(trace,
			   "A second trace starts at byte %llu of this file and was not read. Pass "
			   "one "
			   "at a time.",
			   trace->reader->next_file_offset);
	note_late_kinds(trace);
	if (trace->damaged)
		trace_note(trace,
			   "Skipped %s with missing fields or an impossible time, CPU or tid.",
			   text_count(trace->damaged, "damaged event").s);
	note_order(trace);
	note_markers(trace);
	if (trace->translator.waits_for_idle)
		trace_note(trace,
			   "A CPU stayed idle for over 10 ms during %s for it. The cause is "
			   "throttling, "
			   "a hypervisor, or events that are missing from the trace.",
			   text_count(trace->translator.waits_for_idle, "wait").s);
	if (trace->translator.abandoned_waits)
		trace_note(trace,
			   "At the end, %s still waited for a CPU that was idle or not recorded. "
			   "Those waits are counted as unknown.",
			   text_count(trace->translator.abandoned_waits, "thread").s);
	if (trace->stack_bytes > MAX_STACK_BYTES)
		trace_note(trace, "Stacks beyond the first 256 MB of distinct ones were left out.");
}
