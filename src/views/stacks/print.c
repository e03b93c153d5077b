#include "views/stacks/print.h"

#include <string.h>

#include "model/names.h"
#include "output/document.h"

struct label stacks_totals(const struct stack_profile *profile)
{
	struct label blocked = text_time(profile->total.blocked_ns);
	struct label runnable = text_time(profile->total.runnable_ns);

	if (profile->states < BIT(STATE_SLEEP))
		return text_label("%s of CPU wait", runnable.s);
	if (profile->states % BIT(STATE_SLEEP) == 0)
		return text_label("%s blocked", blocked.s);
	return text_label("%s blocked and %s of CPU wait", blocked.s, runnable.s);
}

/* A semicolon would split a frame in two. */
static void fold_frame(strbuf *line, const char *frame, const char *suffix)
{
	size_t start = line->len ? line->len + 1 : 0;

	strbuf_printf(line, "%s%s%s", line->len ? ";" : "", frame, suffix);
	for (size_t i = start; i < line->len; i++)
		if (line->at[i] == ';')
			line->at[i] = ':';
}

static void fold_stack(strbuf *line, const struct stack_row *row)
{
	for (size_t i = row->user.len; i--;)
		fold_frame(line, row->user.at[i], "");
	for (size_t i = row->kernel.len; i--;)
		fold_frame(line, row->kernel.at[i], KERNEL_SUFFIX);
}

void stacks_print_folded(FILE *file, const struct stack_profile *profile)
{
	for (size_t i = 0; i < profile->rows.len; i++) {
		const struct stack_row *row = &profile->rows.at[i];
		AUTO_FREE char *title = stacks_row_title(profile, row);
		u64 blocked_us = (row->time.blocked_ns + NS_PER_US / 2) / NS_PER_US;
		u64 runnable_us = (row->time.runnable_ns + NS_PER_US / 2) / NS_PER_US;
		AUTO_VEC strbuf line = { 0 };

		fold_frame(&line, *title ? title : "[unnamed]", "");
		fold_stack(&line, row);
		if (blocked_us)
			fprintf(file, "%s %llu\n", line.at, blocked_us);
		if (runnable_us)
			fprintf(file, "%s;" CPU_WAIT_FRAME " %llu\n", line.at, runnable_us);
	}
}

enum { INDENT = 10 };

/* Wraps between frames, never inside one. */
static void print_frames(const struct output *out, const char *label, const string_vec *frames,
			 enum style style)
{
	const size_t margin = INDENT + strlen("kernel  "), arrow = strlen(" <- ");
	size_t column = margin;

	if (!frames->len)
		return;
	fprintf(out->file, "%*s%s%-8s%s", INDENT, "", output_style(out, STYLE_DIM), label,
		output_style(out, style));
	for (size_t i = 0; i < frames->len; i++) {
		const char *frame = frames->at[i];
		size_t room = max_u64(sub_or_zero(out->width, margin + arrow), 20);
		bool cut = text_width(frame) > room;
		size_t width = cut ? room : text_width(frame);

		if (i && column + arrow + width > out->width) {
			fprintf(out->file, "\n%*s", (int)margin, "");
			column = margin;
		}
		fprintf(out->file, "%s%.*s%s", i ? " <- " : "",
			(int)(cut ? text_fit(frame, room - 3) : strlen(frame)), frame,
			cut ? "..." : "");
		column += width + (i ? arrow : 0);
	}
	fprintf(out->file, "%s\n", output_style(out, STYLE_PLAIN));
}

/* "futex", "I/O wait (fsync), 12.0% CPU wait", "preempted" */
static struct label describe_time(const struct stack_time *time)
{
	enum reason reason = stack_time_reason(time);
	enum state most = STATE_WAKEUP;
	bool blocked = time->blocked_ns > 0;

	for (enum state state = 0; state < STATE_COUNT; state++)
		if (state_is_blocked(state) == blocked &&
		    (time->state_ns[state] > time->state_ns[most] ||
		     state_is_blocked(most) != blocked))
			most = state;
	if (!blocked)
		return text_label("CPU wait (%s)", state_name(most));

	struct label what = text_label("%s", state_name(most));

	if (reason != REASON_UNKNOWN && reason != REASON_OTHER && reason != REASON_STOPPED)
		what = most == STATE_SLEEP ? text_label("%s", reason_name(reason))
					   : text_label("%s (%s)", what.s, reason_name(reason));
	if (time->runnable_ns < stack_time_ns(time) / 20)
		return what;
	return text_label("%s, %s CPU wait", what.s,
			  text_share(time->runnable_ns, stack_time_ns(time)).s);
}

static void print_row(const struct output *out, const struct stack_profile *profile,
		      const struct stack_row *row)
{
	AUTO_FREE char *title = stacks_row_title(profile, row);
	struct label comm = text_comm(row->thread->comm), who = { "" };
	u64 ns = stack_time_ns(&row->time);

	if (row->threads > 1)
		who = text_label(" (%u threads)", row->threads);
	else if (strcmp(comm.s, row->name) != 0)
		who = text_label(" (%s)", comm.s);

	AUTO_FREE char *text =
		xasprintf("%s%s: %s; %s, longest %s", title, who.s, describe_time(&row->time).s,
			  text_count(row->time.waits, "wait").s, text_time(row->time.longest_ns).s);

	fprintf(out->file, "\n%s", output_style(out, STYLE_BOLD));
	output_paragraph(out,
			 text_label("%8s  %-6s  ", text_time(ns).s,
				    text_share(ns, stack_time_ns(&profile->total)).s)
				 .s,
			 text);
	fputs(output_style(out, STYLE_PLAIN), out->file);
	print_frames(out, "kernel", &row->kernel, STYLE_DIM);
	print_frames(out, "user", &row->user, STYLE_PLAIN);
}

static u64 unknown_ns(const struct summary *threads)
{
	u64 sum = 0;

	for (size_t i = 0; i < threads->rows.len; i++)
		sum += threads->rows.at[i].totals.state_ns[STATE_UNKNOWN];
	return sum;
}

static void print_text(const struct output *out, const struct summary *threads,
		       const struct stack_profile *profile, size_t top)
{
	size_t shown = top ? min_u64(top, profile->rows.len) : profile->rows.len;
	u64 rest_ns = stack_time_ns(&profile->total), unknown = unknown_ns(threads);
	u64 rest_runnable_ns = profile->total.runnable_ns;

	document_print_heading(out, threads);
	if (shown)
		fprintf(out->file, "%s, at %s (innermost frame first)\n", stacks_totals(profile).s,
			text_count(profile->rows.len, "stack").s);
	else
		fputs("No thread spent time in these states.\n", out->file);
	if (unknown)
		fprintf(out->file, "%s in an unknown state is left out.\n", text_time(unknown).s);
	for (size_t i = 0; i < shown; i++) {
		print_row(out, profile, &profile->rows.at[i]);
		rest_ns -= stack_time_ns(&profile->rows.at[i].time);
		rest_runnable_ns -= profile->rows.at[i].time.runnable_ns;
	}
	if (shown < profile->rows.len)
		fprintf(out->file,
			"\n%8s  %-6s  at %s, %s CPU wait; see all with --top 0, or --svg FILE\n",
			text_time(rest_ns).s, text_share(rest_ns, stack_time_ns(&profile->total)).s,
			text_count(profile->rows.len - shown, "more stack").s,
			text_share(rest_runnable_ns, rest_ns).s);
	document_print_notes(out, threads->model);
}

/* A row of JSON or CSV. */
struct record {
	const struct stack_row *row;
	enum group_by by;
	u32 known; /* BIT(state) */
	const char *folded;
};

enum field {
	FIELD_NAME,
	FIELD_PID,
	FIELD_TID,
	FIELD_THREADS,
	FIELD_TIME,
	FIELD_BLOCKED,
	FIELD_RUNNABLE,
	FIELD_WAITS,
	FIELD_LONGEST,
	FIELD_REASON,
	FIELD_FOLDED,
};

static struct cell get_field(const void *data, int field)
{
	const struct record *record = data;
	const struct stack_row *row = record->row;
	bool one_process = record->by == BY_THREAD || record->by == BY_PROCESS;
	enum reason reason = stack_time_reason(&row->time);

	switch (field) {
	case FIELD_NAME:
		return cell_text(row->name);
	case FIELD_PID:
		return one_process ? cell_id(row->thread->pid) : cell_null();
	case FIELD_TID:
		return record->by == BY_THREAD ? cell_count(row->thread->tid) : cell_null();
	case FIELD_THREADS:
		return cell_count(row->threads);
	case FIELD_TIME:
		return cell_time(stack_time_ns(&row->time));
	case FIELD_BLOCKED:
		return cell_time(row->time.blocked_ns);
	case FIELD_RUNNABLE:
		return cell_time(row->time.runnable_ns);
	case FIELD_WAITS:
		return cell_count(row->time.waits);
	case FIELD_LONGEST:
		return cell_time(row->time.longest_ns);
	case FIELD_REASON:
		return cell_text(reason == REASON_UNKNOWN ? NULL : reason_name(reason));
	default:
		return cell_text(record->folded);
	}
}

static struct cell get_state(const void *data, int state)
{
	const struct record *record = data;

	return cell_time(record->known & BIT(state) ? record->row->time.state_ns[state]
						    : UNKNOWN_NS);
}

/* Only CSV has the last. */
static const struct column columns[] = {
	{ "name", NULL, get_field, FIELD_NAME },
	{ "pid", NULL, get_field, FIELD_PID },
	{ "tid", NULL, get_field, FIELD_TID },
	{ "threads", NULL, get_field, FIELD_THREADS },
	{ "time_ns", NULL, get_field, FIELD_TIME },
	{ "runnable_ns", NULL, get_field, FIELD_RUNNABLE },
	{ "blocked_ns", NULL, get_field, FIELD_BLOCKED },
	{ "wakeup_ns", NULL, get_state, STATE_WAKEUP },
	{ "preempted_ns", NULL, get_state, STATE_PREEMPTED },
	{ "throttled_ns", NULL, get_state, STATE_THROTTLED },
	{ "sleep_ns", NULL, get_state, STATE_SLEEP },
	{ "uninterruptible_ns", NULL, get_state, STATE_UNINTERRUPTIBLE },
	{ "iowait_ns", NULL, get_state, STATE_IOWAIT },
	{ "stopped_ns", NULL, get_state, STATE_STOPPED },
	{ "waits", NULL, get_field, FIELD_WAITS },
	{ "max_wait_ns", NULL, get_field, FIELD_LONGEST },
	{ "reason", NULL, get_field, FIELD_REASON },
	{ "stack", NULL, get_field, FIELD_FOLDED },
};

static struct record record_of(const struct summary *threads, const struct stack_profile *profile,
			       size_t index)
{
	return (struct record){ .row = &profile->rows.at[index],
				.by = profile->by,
				.known = known_states(threads->model->info->features) };
}

static void print_csv(const struct output *out, const struct summary *threads,
		      const struct stack_profile *profile)
{
	struct table table = { 0 };

	table_add_all(&table, columns, ARRAY_SIZE(columns));
	table_stream_header(&table, out);
	for (size_t i = 0; i < profile->rows.len; i++) {
		struct record record = record_of(threads, profile, i);
		AUTO_VEC strbuf folded = { 0 };

		fold_stack(&folded, record.row);
		record.folded = folded.at;
		table_stream_row(&table, out, &record);
	}
}

static struct json_object *json_frames(const string_vec *frames)
{
	struct json_object *array = json_object_new_array();

	for (size_t i = 0; i < frames->len; i++)
		json_object_array_add(array, json_object_new_string(frames->at[i]));
	return array;
}

static void print_json(const struct output *out, const struct summary *threads,
		       const struct stack_profile *profile)
{
	struct json_document document = json_document_begin(out, threads);
	const struct stack_time *total = &profile->total;
	struct table table = { 0 };

	table_add_all(&table, columns, ARRAY_SIZE(columns) - 1);
	json_document_member(&document, "runnable_ns", json_object_new_uint64(total->runnable_ns));
	json_document_member(&document, "blocked_ns", json_object_new_uint64(total->blocked_ns));
	json_document_member(&document, "unknown_ns", json_object_new_uint64(unknown_ns(threads)));
	json_document_begin_array(&document, "stacks");
	for (size_t i = 0; i < profile->rows.len; i++) {
		struct record record = record_of(threads, profile, i);
		struct json_object *object = table_json_row(&table, &record);

		json_object_object_add(object, "kernel", json_frames(&record.row->kernel));
		json_object_object_add(object, "user", json_frames(&record.row->user));
		json_document_item(&document, object);
	}
	json_document_end_array(&document);
	json_document_end(&document);
}

void stacks_print(const struct output *out, const struct summary *threads,
		  const struct stack_profile *profile, size_t top)
{
	if (out->format == FORMAT_JSON)
		print_json(out, threads, profile);
	else if (out->format == FORMAT_CSV)
		print_csv(out, threads, profile);
	else
		print_text(out, threads, profile, top);
}
