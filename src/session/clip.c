#include "session/clip.h"

#include "base/text.h"
#include "base/timestamp.h"

struct error *clip_check(const char *from, const char *to, bool has_input)
{
	struct timestamp start = { 0 }, end = { .ns = NEVER };

	if (from)
		TRY(error_context(timestamp_parse(from, 0, &start), "--from"));
	if (to)
		TRY(error_context(timestamp_parse(to, 0, &end), "--to"));
	if (!has_input && (start.ns || to))
		return error_usage("--from and --to clip a file; give one with -i, or limit a live "
				   "run with -d");
	if (!start.kind && !end.kind && end.ns <= start.ns)
		return error_usage(
			"--to must be later than --from; both count from the start of the trace");
	return NULL;
}

/* `*ns` is negative before the start of the trace. */
static struct error *offset_of(struct model *model, const char *text, s64 *ns)
{
	const struct source_info *info = model->info;
	u64 start_unix_ns =
		info->realtime_offset_ns ? info->start_ns + info->realtime_offset_ns : 0;
	struct timestamp time;

	TRY(timestamp_parse(text, start_unix_ns, &time));
	if (time.kind == TIMESTAMP_WALL && !start_unix_ns)
		return error_new(
			"this trace does not hold the time of day; give an offset, or a time "
			"of its own clock such as mono:%llu.5",
			info->start_ns / NS_PER_S);
	*ns = (s64)(time.ns - (time.kind == TIMESTAMP_WALL	  ? start_unix_ns
			       : time.kind == TIMESTAMP_MONOTONIC ? info->start_ns
								  : 0));
	return NULL;
}

struct error *clip_resolve(struct model *model, const char *from, const char *to,
			   struct filter *filter)
{
	s64 from_ns = 0, to_ns = 0;

	if (from)
		TRY(offset_of(model, from, &from_ns));
	if (to)
		TRY(offset_of(model, to, &to_ns));
	if (to && to_ns <= from_ns && from)
		return error_usage("--to must be later than --from");
	if (to && to_ns <= 0)
		return error_new(
			"--to is %s before the trace starts; check its clock and time zone",
			text_time((u64)-to_ns).s);
	if (from_ns < -(s64)NS_PER_S)
		model_note(model, "--from is %s before the trace starts.",
			   text_time((u64)-from_ns).s);
	filter->from_ns = from_ns > 0 ? (u64)from_ns : 0;
	filter->to_ns = to ? (u64)to_ns : NEVER;
	return NULL;
}

void clip_note_empty(struct model *model, const char *from)
{
	u64 length_ns = model->now_ns - model->origin_ns, from_ns = model->filter->from_ns;
	struct timestamp time;

	if (!from_ns || model_window_ns(model))
		return;
	error_free(timestamp_parse(from, 0, &time));
	if (time.kind || time.ns != from_ns)
		model_note(model,
			   "--from is %s after the trace ends; check its clock and time zone.",
			   text_time(sub_or_zero(from_ns, length_ns)).s);
	else if (from_ns >= model->origin_ns && from_ns <= model->now_ns && from_ns > 60 * NS_PER_S)
		model_note(model,
			   "A plain --from counts from the start of the trace; for a time of "
			   "its clock, put mono: before it.");
	else
		model_note(model, "The trace is only %s long; --from counts from its start.",
			   text_time(length_ns).s);
}
