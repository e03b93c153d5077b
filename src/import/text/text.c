#include "import/text/text.h"

#include "import/text/frames.h"
#include "import/text/line.h"
#include "import/text/unread.h"

#define MAX_LINE (64U << 10)	  /* longer ones are skipped */
#define MAX_PREAMBLE (128U << 20) /* bytes before the first switch */
#define LINES_PER_READ 2048
#define MAX_TIMES 8 /* that are tried in one line: a name has room for a few that are false */

struct text_reader {
	struct trace_reader reader;
	struct input *input;
	struct trace *trace;
	u64 line_number;
	bool unfinished; /* this line has no newline */
	bool html;
	bool in_script; /* in HTML, the lines around this one are events */
	bool trace_cmd;
	bool restarted; /* a second header has come, and no event after it yet */
	bool atrace;

	struct tracepoint held; /* a switch, until it is clear whether a stack follows */
	strbuf frames;

	u64 overwritten; /* as the header says; still to be reported */
	struct unread unread;
	bool cut;

	/* To recognise the differences that `perf script --deltatime` prints for times. */
	u64 previous_ns;
	u64 events;
	u64 small_steps_back;
};

static void release_held(struct text_reader *text)
{
	if (text->held.kind == TP_NONE)
		return;
	if (text->frames.len)
		text->held.stack = trace_stack(text->trace, strbuf_string(&text->frames));
	trace_add(text->trace, &text->held);
	text->held.kind = TP_NONE;
	text->frames.len = 0;
}

static void count_unreadable(struct text_reader *text, const char *at)
{
	if (text->unfinished) {
		text->cut = true;
		return;
	}
	unread_add(&text->unread, text->line_number, at);
	text->reader.hints.unread_lines++;
}

static void name_the_format(struct text_reader *text, const struct line *line)
{
	text->reader.info.kind = xstrdup(line->perf	   ? "perf script"
					 : text->html	   ? "systrace"
					 : text->trace_cmd ? "trace-cmd report"
					 : text->atrace	   ? "atrace"
							   : "ftrace");
}

/* Reads the fields whose text is too long for a tracepoint. */
static void read_long_name(struct text_reader *text, const struct line *line, struct tracepoint *tp)
{
	const char *name;

	if (tp->kind == TP_IRQ_ENTRY && (name = strstr(line->payload, "name="))) {
		name += strlen("name=");
		trace_name_irq(text->trace, tp->value, name, line->end - name);
	} else if (tp->kind == TP_BLOCKED_REASON && (name = strstr(line->payload, "caller="))) {
		name += strlen("caller=");
		tp->stack = trace_caller(text->trace, name, strcspn(name, "+ "));
	}
}

static void add_event(struct text_reader *text, const struct line *line, struct tracepoint *tp)
{
	bool own_record = tp->kind == TP_PERF_IN || tp->kind == TP_PERF_OUT;

	if (!text->reader.info.kind)
		name_the_format(text, line);
	if (text->overwritten)
		trace_add_loss(text->trace, line->cpu, line->time_ns, text->overwritten);
	text->overwritten = 0;
	text->in_script = true;
	text->events++;
	text->small_steps_back += line->perf && line->time_ns < text->previous_ns &&
				  line->time_ns && line->time_ns < 10 * NS_PER_MS;
	text->previous_ns = line->time_ns;
	/* Times that were aligned to the first event start at zero, which stands for no time. */
	tp->time_ns = line->time_ns ?: !tracepoint_is_timeless(tp->kind);
	/* The kernel switches with interrupts disabled, so a converter made these flags up. */
	text->reader.hints.false_flags |= tp->kind == TP_SWITCH && line->blank_flags;
	tp->cpu = line->cpu;
	tp->context = line->context;
	tp->current = line->tid;
	tp->current_pid = line->pid;
	if (own_record) {
		tp->tid = line->tid;
		tp->pid = line->pid;
	}
	if (tp->kind != TP_SWITCH && !tp->other_comm[0])
		tracepoint_set_name(tp, own_record ? ROLE_COMM : ROLE_OTHER_COMM, line->task,
				    line->comm_length);
	read_long_name(text, line, tp);
	if (tp->kind == TP_LOST)
		trace_add_loss(text->trace, tp->cpu, tp->time_ns, tp->value);
	else if (tp->kind == TP_SWITCH)
		text->held = *tp;
	else
		trace_add(text->trace, tp);
}

static bool is_scheduler_event(enum tracepoint_kind kind)
{
	return kind >= TP_SWITCH && kind <= TP_FORK;
}

static void read_known_event(struct text_reader *text, const struct line *line,
			     enum tracepoint_kind kind)
{
	struct tracepoint tp = tracepoint_blank(kind);
	const char *rest = kind != TP_NONE		    ? payload_read(line, &tp)
			   : payload_read_record(line, &tp) ? line->end
							    : NULL;

	release_held(text);
	if (rest)
		add_event(text, line, &tp);
	/* Where a newline was lost, a second event follows the first. */
	if (rest ? *rest && unread_has_event(rest)
		 : is_scheduler_event(kind) || starts_with(line->event, "PERF_RECORD_SWITCH"))
		count_unreadable(text, line->task);
}

static void read_other_event(struct text_reader *text, const struct line *line)
{
	bool stack = starts_with(line->event, "<stack") || starts_with(line->event, "kernel_stack");
	const char *marker = line_find_marker(line);
	struct marker_table *markers = trace_markers(text->trace);
	struct tracepoint tp = tracepoint_blank(TP_PROBE);

	if (!stack || line->cpu != text->held.cpu)
		release_held(text);
	if (!marker && unread_has_event(line->event))
		count_unreadable(text, line->task);
	if (marker && markers_read_atrace(markers, marker, line->end - marker, &tp)) {
		add_event(text, line, &tp);
	} else if (!marker && line_is_probe(line)) {
		tp.value = markers_name_probe(markers, line->event, line->event_length);
		add_event(text, line, &tp);
	} else if (line->time_ns) { /* systrace ends with a dummy event at time zero */
		trace_add_other(text->trace, line->time_ns, line->cpu,
				marker ? TID_NONE : line->tid);
	}
}

static bool is_known(const struct line *line, enum tracepoint_kind kind)
{
	return kind != TP_NONE || starts_with(line->event, "PERF_RECORD_");
}

static void read_event(struct text_reader *text, const struct line *line, enum tracepoint_kind kind)
{
	if (text->restarted)
		trace_restart(text->trace, line->time_ns);
	text->restarted = false;
	if (is_known(line, kind))
		read_known_event(text, line, kind);
	else
		read_other_event(text, line);
}

/* False if the line holds no event. */
static bool read_any_event(struct text_reader *text, const char *at, char *end)
{
	const char *from = at;
	struct line line;

	for (int i = 0; i < MAX_TIMES && line_find_event(at, from, end, &line); i++) {
		enum tracepoint_kind kind = tracepoint_kind_of(line.event, line.event_length);
		bool known = is_known(&line, kind);

		from = line.event;
		/* A name can imitate a time and an unknown event, but not beyond its own length. */
		if ((!known && (line.time == at || line.event - at <= COMM_SIZE)) ||
		    !line_read_columns(&line))
			continue;
		if (!line.counts_ticks) {
			read_event(text, &line, kind);
			return true;
		}
		if (known)
			text->unread.cause =
				"the trace's clock does not count nanoseconds (it is counter, "
				"uptime "
				"or a cycle count), or trace-cmd was given --raw-ts; use the clock "
				"mono, boot or local";
	}
	if (!line_read_graph(at, end, &line) && !line_read_verbose(at, end, &line))
		return false;
	read_event(text, &line, tracepoint_kind_of(line.event, line.event_length));
	return true;
}

/* "CPU:1 [LOST 5 EVENTS]", "CPU:1 [5 EVENTS DROPPED]", and both without a number. */
static void read_loss(struct text_reader *text, const char *at)
{
	char *rest;
	u64 cpu = strtoull(at, &rest, 10);

	if (strstr(rest, "EVENTS"))
		trace_add_loss(text->trace, min_u64(cpu, CPU_NONE), NEVER,
			       strtoull(rest + strcspn(rest, "0123456789"), NULL, 10));
}

static void read_comment(struct text_reader *text, const char *at)
{
	const char *found;
	char *rest;

	if ((found = strstr(at, "entries-written:"))) {
		u64 kept = strtoull(found + strlen("entries-written:"), &rest, 10);
		u64 written = *rest == '/' ? strtoull(rest + 1, NULL, 10) : 0;

		text->overwritten = sub_or_zero(written, kept);
		if (text->overwritten)
			trace_note(text->trace,
				   "The trace buffer was overwritten, so the oldest events are "
				   "gone. A larger buffer_size_kb keeps more.");
	} else if (strstr(at, "buffer started") && (found = strstr(at, "CPU"))) {
		trace_add_loss(text->trace, min_u64(strtoull(found + 3, NULL, 10), CPU_NONE), NEVER,
			       0);
	} else if (starts_with(at, "# os release :") && !text->reader.info.kernel) {
		text->reader.info.kernel = xstrndup(skip_blanks(strchr(at, ':') + 1), 64);
	}
}

static void read_other_line(struct text_reader *text, const char *at)
{
	const char *loss = strstr(at, "CPU:");

	text->restarted |=
		text->events && (starts_with(at, "# tracer:") || starts_with(at, "cpus="));
	text->in_script &= !strstr(at, "</script>");
	if (*at == '#') {
		release_held(text);
		text->atrace |= starts_with(at, "# TRACE:");
		read_comment(text, at);
	} else if (loss && (loss == at || loss[-1] == ' ') && strstr(loss, "EVENTS")) {
		release_held(text);
		read_loss(text, loss + strlen("CPU:"));
	} else if ((!text->html || text->in_script) && unread_has_fields(at)) {
		release_held(text);
		count_unreadable(text, at);
	}
	if (text->reader.info.kind)
		return;
	text->trace_cmd |= starts_with(at, "cpus=");
	text->atrace |= starts_with(at, "TRACE:");
	text->html |= !strncasecmp(at, "<!DOCTYPE html", 14) || starts_with(at, "<html");
	unread_find_cause(&text->unread, at);
}

static void read_line(struct text_reader *text, char *at, char *end)
{
	end = line_clean(&at, end);
	/* Early systrace keeps the trace in a JavaScript string. */
	if (text->html && end - at >= 3 && !strcmp(end - 3, "\\n\\"))
		*(end -= 3) = 0;
	if (at == end)
		release_held(text);
	else if (!frames_read(at, end, text->held.kind == TP_NONE ? NULL : &text->frames) &&
		 !read_any_event(text, at, end))
		read_other_line(text, at);
}

static void skip_long_line(struct text_reader *text)
{
	char *at = (char *)text->input->at;

	at[MAX_LINE - 1] = 0;
	if (!text->html && unread_has_event(at)) {
		unread_add(&text->unread, text->line_number + 1, at);
		text->reader.hints.unread_lines++;
	}
	input_consume(text->input, MAX_LINE);
}

/* Old Macs, and some terminal logs, end lines with a carriage return alone. */
static u8 *find_line_end(struct input *input)
{
	size_t size = min_u64(input_ready(input), MAX_LINE);

	return memchr(input->at, '\n', size)
		       ?: size == MAX_LINE || input->ended ? memchr(input->at, '\r', size)
							   : NULL;
}

static bool next_line(struct text_reader *text)
{
	struct input *input = text->input;
	u8 *end;

	while (!(end = find_line_end(input)) && input_ready(input) < MAX_LINE && !input->ended)
		input_fill(input, input_ready(input) + 1);
	if (!end && input_ready(input) >= MAX_LINE) {
		skip_long_line(text);
		return true;
	}
	if (!input_ready(input))
		return false;
	text->line_number++;
	text->unfinished = !end;
	read_line(text, (char *)input->at, (char *)(end ?: input->end));
	input_consume(input, (end ? end + 1 : input->end) - input->at);
	return true;
}

static struct error *explain_failure(struct text_reader *text)
{
	TRY(unread_error(&text->unread));
	if (!text->reader.done)
		return error_new("no sched_switch event in the first %u MB", MAX_PREAMBLE >> 20);
	if (text->reader.info.kind)
		return NULL;
	return error_new(
		"no scheduler events in this text; expected sched_switch lines from ftrace, "
		"`trace-cmd report` or `perf script`");
}

static struct error *text_read(struct trace_reader *reader, struct trace *trace)
{
	struct text_reader *text = container_of(reader, struct text_reader, reader);

	text->trace = trace;
	for (int i = 0; i < LINES_PER_READ && !reader->done; i++)
		reader->done = !next_line(text);
	input_progress(text->input, &reader->bytes_read, &reader->bytes_total);
	if (reader->done) {
		release_held(text);
		TRY(input_take_error(text->input));
	}
	if (text->small_steps_back > 1 && text->small_steps_back * 5 > text->events)
		return trace_refuse(
			trace, error_new("the times go back and forth, as those of `perf script "
					 "--deltatime` do; print the events again without it"));
	if (!trace_has_switches(trace) && (reader->done || text->input->offset > MAX_PREAMBLE))
		return explain_failure(text);
	return NULL;
}

static void text_finish(struct trace_reader *reader, struct trace *trace)
{
	struct text_reader *text = container_of(reader, struct text_reader, reader);

	unread_note(&text->unread, trace);
	if (text->cut)
		trace_note(trace, "The last line (%llu) is cut short and was left out.",
			   text->line_number);
}

static void text_close(struct trace_reader *reader)
{
	struct text_reader *text = container_of(reader, struct text_reader, reader);

	input_close(text->input);
	vec_free(&text->frames);
	free(text->unread.first_line);
	free(text);
}

struct trace_reader *text_reader_new(struct input *input)
{
	struct text_reader *text = NEW(struct text_reader);

	text->input = input;
	text->reader = (struct trace_reader){
		.read = text_read, .finish = text_finish, .close = text_close, .disorder = 32768
	};
	return &text->reader;
}
