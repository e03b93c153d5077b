#include "import/trace.h"

#include "base/relay.h"
#include "base/text.h"
#include "import/queue.h"
#include "import/skew.h"

#define SURVEYED 32768	     /* tracepoints */
#define SEARCHED (1U << 20)  /* for the first switch */
#define TID_LIMIT (1U << 22) /* the kernel's PID_MAX_LIMIT */
#define BATCH 4096
#define MAX_STACK_BYTES (256U << 20)

struct pending_text {
	enum text_kind kind;
	u64 id;
	char *string;
};

typedef VEC(struct pending_text) text_vec;

struct batch {
	text_vec texts;
	tracepoint_vec sorted;
	u64 bytes_read;
	u64 bytes_total;
	bool last;
};

struct trace {
	/* Reading and sorting, which may have a thread of their own once the survey is taken. */
	struct reader *reader;
	struct queue queue;
	text_vec texts;
	struct map stacks; /* frames to id */
	size_t stack_bytes;
	byte_vec named_irqs;
	struct markers markers;
	size_t defined_markers;
	size_t most_waiting;
	bool surveyed_batch; /* the first batch holds the surveyed tracepoints */
	u64 damaged;
	bool has_switches;
	size_t least_batch; /* waking the other thread is dear, but a pipe must not be waited for */

	/* Translating. */
	struct source source;
	struct relay *relay;
	struct batch batches[RELAY_BATCHES];
	struct survey survey;
	struct translator translator;
	tracepoint_vec deferred; /* these wait for the next batch */
	u64 now_ns;
};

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

struct markers *trace_markers(struct trace *trace)
{
	return &trace->markers;
}

static bool cpu_is_sound(u32 cpu)
{
	return cpu < MAX_CPUS || cpu == CPU_NONE;
}

static bool tid_is_sound(u32 tid)
{
	return tid + 1 <= TID_LIMIT; /* TID_NONE wraps around */
}

/* Whether the numbers that its kind needs are there and possible. */
static bool is_sound(const struct tracepoint *tp)
{
	if (tp->kind == TP_SWITCH && (tp->tid == TID_NONE || tp->other_tid == TID_NONE))
		return false;
	if (tp->kind == TP_MIGRATE && (tp->from_cpu == CPU_NONE || tp->to_cpu == CPU_NONE))
		return false;
	return cpu_is_sound(tp->cpu) && cpu_is_sound(tp->from_cpu) && cpu_is_sound(tp->to_cpu) &&
	       tid_is_sound(tp->tid) && tid_is_sound(tp->other_tid) && tid_is_sound(tp->current);
}

static bool is_stand_in_switch(const struct trace *trace, const struct tracepoint *tp)
{
	return trace->reader->hints.exported && tp->kind == TP_SWITCH && tp->cpu < MAX_CPUS &&
	       tp->tid != TID_NONE && tp->other_tid != TID_NONE &&
	       (tp->tid == TID_FOREIGN || tid_is_sound(tp->tid)) &&
	       (tp->other_tid == TID_FOREIGN || tid_is_sound(tp->other_tid));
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

	trace->queue.any_order = trace->reader->hints.exported;
	if (!(is_sound(tp) || is_stand_in_switch(trace, tp)) ||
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
	if (tid_is_sound(tid) && time_ns >= trace->queue.cpus.at[queue_index_of(cpu)].last_ns)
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

static struct error *read_more(struct trace *trace)
{
	struct reader *reader = trace->reader;
	struct error *error = reader->read(reader, trace);

	reader->done |= error != NULL;
	if (error && reader->by_cpu)
		queue_cut(&trace->queue);
	if (reader->done)
		queue_release(&trace->queue, NEVER);
	if (!error || !trace->has_switches)
		return error;
	trace_note(trace, "Only the first part of the trace could be read: %s.", error->message);
	error_free(error);
	return NULL;
}

static void free_texts(text_vec *texts)
{
	vec_each(text, texts)
		free(text->string);
	vec_free(texts);
}

/* Settles what could not be known until the tracepoint's turn came. */
static inline void settle(struct trace *trace, struct tracepoint *tp)
{
	const struct queue *queue = &trace->queue;
	bool early = tp->time_ns < queue->first_ns;

	if (tp->kind == TP_PERF_FORK && early)
		tp->kind = TP_PERF_COMM; /* born before the window: only its ids matter */
	else if (tp->kind == TP_USER_EVENT)
		tp->kind = early || tp->time_ns > queue->last_ns ? TP_NONE : TP_INSTANT;
	else if (tp->kind == TP_LOST && early)
		tp->time_ns = tp->lost.from_ns = queue->first_ns;
	else if (tp->kind == TP_PROBE)
		markers_resolve_probe(&trace->markers, tp);
	if (tp->time_ns > queue->last_ns)
		tp->time_ns = queue->last_ns;
	if (tp->stack && trace->reader->redeem)
		tp->stack = trace->reader->redeem(trace->reader, trace, tp->stack);
}

/* Appends the tracepoints that are ready, up to `total`. False if there are none. */
static bool take_sorted(struct trace *trace, tracepoint_vec *sorted, size_t total)
{
	size_t before = sorted->len, wanted = min_u64(total - before, BATCH);

	vec_reserve(sorted, before + wanted);
	sorted->len += queue_take(&trace->queue, sorted->at + before, wanted);
	for (size_t i = before; i < sorted->len; i++)
		settle(trace, &sorted->at[i]);
	return sorted->len > before;
}

static void define_markers(struct trace *trace)
{
	const string_vec *names = &trace->markers.names;

	for (size_t *i = &trace->defined_markers; *i < names->len; ++*i)
		vec_push(&trace->texts,
			 (struct pending_text){ TEXT_MARKER, *i + 1, xstrdup(names->at[*i]) });
}

/*
 * perf's buffers are released a whole one at a time. Reading on while they are taken lets the two
 * threads work at once, and needs no more memory than taking has freed.
 */
static void read_as_many(struct trace *trace, size_t count)
{
	struct reader *reader = trace->reader;
	u64 wanted = trace->queue.added + count;

	while (reader->by_cpu && reader->bytes_total && !reader->done &&
	       trace->queue.added < wanted && trace->queue.waiting < trace->most_waiting)
		error_free(read_more(trace));
}

static bool fill(void *context, size_t index)
{
	struct trace *trace = context;
	struct reader *reader = trace->reader;
	struct batch *batch = &trace->batches[index];

	if (!trace->surveyed_batch)
		batch->sorted.len = 0;
	trace->surveyed_batch = false;
	while (batch->sorted.len < trace->least_batch && !batch->last) {
		trace->most_waiting = max_u64(trace->most_waiting, trace->queue.waiting);
		if (take_sorted(trace, &batch->sorted, BATCH))
			continue;
		/* Once the trace has a switch, an error in reading is only a note. */
		if (!(batch->last = reader->done))
			error_free(read_more(trace));
	}
	read_as_many(trace, batch->sorted.len);
	define_markers(trace);
	batch->texts = trace->texts;
	trace->texts = (text_vec){};
	batch->bytes_read = reader->bytes_read;
	batch->bytes_total = reader->bytes_total;
	return !batch->last;
}

static struct error *send_texts(const struct trace *trace, text_vec *texts, struct sink *sink)
{
	struct error *error = NULL;

	vec_each(text, texts)
		if (!error)
			error = sink_put_text(sink, trace->now_ns, text->kind, text->id,
					      text->string);
	free_texts(texts);
	return error;
}

static struct error *send_events(struct trace *trace, struct sink *sink)
{
	struct tasks *tasks = &trace->translator.tasks;
	size_t count = tasks->events.len;

	if (!count)
		return NULL;
	tasks->events.len = 0;
	trace->now_ns = tasks->events.at[count - 1].time_ns;
	return sink->put(sink, tasks->events.at, count);
}

static void append(tracepoint_vec *to, const struct tracepoint *from, size_t count)
{
	vec_reserve(to, to->len + count);
	memmove(to->at + to->len, from, count * sizeof(*from));
	to->len += count;
}

static struct error *translate_batch(struct trace *trace, struct batch *batch, struct sink *sink)
{
	tracepoint_vec *sorted = trace->deferred.len ? &trace->deferred : &batch->sorted;
	bool needs_more = false;

	if (trace->deferred.len)
		append(sorted, batch->sorted.at, batch->sorted.len);

	struct tracepoint *tp = sorted->at, *end = tp + sorted->len;

	while (tp < end && !needs_more) {
		tp = skew_translate(&trace->translator, tp, end, batch->last, &needs_more);
		TRY(send_events(trace, sink));
	}
	trace->deferred.len = 0;
	append(&trace->deferred, tp, end - tp);
	return NULL;
}

static struct error *pump(struct source *source, struct sink *sink)
{
	struct trace *trace = container_of(source, struct trace, source);

	if (source->done)
		return NULL;

	struct batch *batch = &trace->batches[relay_take(trace->relay)];

	source->bytes_read = batch->bytes_read;
	source->bytes_total = batch->bytes_total;
	source->done = batch->last;
	TRY(send_texts(trace, &batch->texts, sink));
	TRY(translate_batch(trace, batch, sink));
	if (!batch->last)
		return NULL;
	translate_end(&trace->translator, max_u64(trace->queue.last_ns, trace->now_ns));
	return send_events(trace, sink);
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
	const struct markers *markers = &trace->markers;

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

static struct error *finish(struct source *source, struct sink *sink)
{
	struct trace *trace = container_of(source, struct trace, source);

	relay_close(TAKE(trace->relay));
	if (trace->reader->finish)
		trace->reader->finish(trace->reader, trace);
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
	return send_texts(trace, &trace->texts, sink);
}

static void close_trace(struct source *source)
{
	struct trace *trace = container_of(source, struct trace, source);

	relay_close(trace->relay);
	for (size_t i = 0; i < RELAY_BATCHES; i++) {
		free_texts(&trace->batches[i].texts);
		vec_free(&trace->batches[i].sorted);
	}
	source_info_free(&trace->reader->info);
	trace->reader->close(trace->reader);
	queue_free(&trace->queue);
	survey_free(&trace->survey);
	translator_free(&trace->translator);
	free_texts(&trace->texts);
	map_free(&trace->stacks);
	vec_free(&trace->named_irqs);
	vec_free(&trace->deferred);
	markers_free(&trace->markers);
	source_info_free(&source->info);
	free(trace);
}

static struct error *read_ahead(struct trace *trace, tracepoint_vec *sorted)
{
	size_t wanted = NEVER;

	while (sorted->len < wanted) {
		if (take_sorted(trace, sorted, wanted))
			continue;
		if (trace->reader->done)
			break;
		if (!trace->has_switches && trace->queue.added > SEARCHED)
			return error_new("no context switch among the first million events; record "
					 "the event sched:sched_switch");

		u64 before = trace->queue.added;

		TRY(read_more(trace));
		/* Make sure that the first switch is among those surveyed. */
		if (trace->has_switches && wanted == (size_t)NEVER)
			wanted = max_u64(before + SURVEYED, trace->queue.added);
	}
	if (!trace->has_switches)
		return error_new("the trace has no %scontext switches; record the event "
				 "sched:sched_switch, for example with `perf sched record`",
				 trace->damaged ? "undamaged " : "");
	return NULL;
}

struct error *trace_open(struct reader *reader, bool threaded, struct source **out)
{
	struct trace *trace = NEW(struct trace);
	struct source *source = &trace->source;

	*source = (struct source){ .pump = pump, .finish = finish, .close = close_trace, .fd = -1 };
	trace->reader = reader;
	trace->translator.survey = &trace->survey;
	queue_init(&trace->queue, reader->disorder);

	struct error *error = read_ahead(trace, &trace->batches[0].sorted);

	if (error) {
		close_trace(source);
		return error;
	}
	trace->surveyed_batch = true;
	survey_take(&trace->survey, &trace->batches[0].sorted, reader);
	survey_explain(&trace->survey, trace);
	source->info = reader->info;
	reader->info = (struct source_info){};
	source->info.features = trace->survey.features;
	source->info.start_ns = trace->queue.first_ns;
	trace->least_batch = threaded ? BATCH : 1;
	trace->relay = relay_open(fill, trace, threaded);
	*out = source;
	return NULL;
}
