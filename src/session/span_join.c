#include "session/span_join.h"

#include "base/text.h"
#include "import/spans/log.h"
#include "stream/sorter.h"

/* No machine has been up for this long, and the time of day passed it in 2001. */
#define LEAST_WALL_NS 1000000000000000000ULL

enum { MOST_OPEN_SPANS = 1 << 20 };

/* The thread that a log's tid stands for, as of some number of changes to the threads. */
struct logged_thread {
	u64 changes;
	u32 tid;
	enum tid_match { TID_UNKNOWN, TID_UNSELECTED, TID_FOUND, TID_AMBIGUOUS } match;
};

struct span_join {
	struct sink sink;
	struct model *model;
	const char *path;
	struct span_log *log;
	u64 offset_ns;	      /* the log's clock less the trace's */
	struct sorter *ends;  /* of the open spans */
	struct map threads;   /* struct logged_thread, by the log's tid */
	struct map open_ends; /* a u64_vec by thread and name: when each of its ids is free again */
	struct map ids;	      /* by name and place in that vector */
	u64 changes;
	u64 matches[TID_AMBIGUOUS + 1];
	u64 unmatched_tid;
};

/* A program in a container logs the ids of its own pid namespace. */
static const struct logged_thread *find_thread(struct span_join *join, u64 tid)
{
	struct logged_thread *found = map_slot(&join->threads, tid, sizeof(*found));

	if (found->changes == join->changes)
		return found;
	*found = (struct logged_thread){ .changes = join->changes };
	model_each_thread(thread, join->model) {
		if (!tid || thread->ended || (thread->tid != tid && thread->inner_tid != tid))
			continue;
		if (thread->selected) {
			found->match = found->match >= TID_FOUND ? TID_AMBIGUOUS : TID_FOUND;
			found->tid = thread->tid;
		} else if (thread->traced && !found->match) {
			found->match = TID_UNSELECTED;
		}
	}
	return found;
}

/* Spans of one name that overlap on a thread get different ids, so that each end finds its own. */
static struct error *choose_id(struct span_join *join, const struct logged_span *span, u32 *id)
{
	u64_vec *ends = map_slot(&join->open_ends, span->tid << 32 | span->name, sizeof(*ends));
	size_t place = 0;

	while (place < ends->len && ends->at[place] > span->start_ns && place < 4096)
		place++;
	*vec_slot(ends, place) = span->end_ns;

	u32 *known = map_slot(&join->ids, (u64)place << 32 | span->name, sizeof(*known));
	bool is_new = !*known;

	*id = *known = *known ?: (u32)map_count(&join->ids);
	return is_new ? sink_put_text(&join->model->sink, 0, TEXT_MARKER, *id,
				      span_log_name(join->log, span->name))
		      : NULL;
}

static struct error *join_span(struct span_join *join, const struct logged_span *span)
{
	u64 start_ns = sub_or_zero(span->start_ns, join->offset_ns);
	u64 end_ns = sub_or_zero(span->end_ns, join->offset_ns);
	struct event marker = { .time_ns = start_ns, .cpu = CPU_NONE, .kind = EV_MARKER };

	if (end_ns < join->model->origin_ns)
		return NULL;

	const struct logged_thread *thread = find_thread(join, span->tid);

	join->matches[thread->match]++;
	if (thread->match == TID_UNKNOWN || thread->match == TID_AMBIGUOUS)
		join->unmatched_tid = span->tid;
	if (thread->match != TID_FOUND)
		return NULL;
	marker.tid = thread->tid;
	marker.marker.phase = span->kind == LOGGED_INSTANT ? MARKER_INSTANT : MARKER_BEGIN;
	TRY(choose_id(join, span, &marker.marker.name));
	if (span->kind != LOGGED_END_ALONE)
		TRY(sink_put(&join->model->sink, &marker));
	marker.time_ns = end_ns;
	marker.marker.phase = MARKER_END;
	if (span->kind != LOGGED_INSTANT && span->end_ns != NEVER)
		sorter_add(join->ends, 0, &marker);
	return NULL;
}

/* Sends the markers up to `time_ns`. */
static struct error *catch_up(struct span_join *join, u64 time_ns)
{
	for (const struct logged_span *span; (span = span_log_peek(join->log));) {
		u64 start_ns = sub_or_zero(span->start_ns, join->offset_ns);

		if (start_ns > time_ns)
			break;
		TRY(sorter_release(join->ends, start_ns, &join->model->sink));
		TRY(join_span(join, span));
		TRY(span_log_advance(join->log));
	}
	return sorter_release(join->ends, time_ns, &join->model->sink);
}

static struct error *put(struct sink *sink, const struct event *events, size_t count)
{
	struct span_join *join = container_of(sink, struct span_join, sink);
	struct model *model = join->model;

	for (const struct event *event = events; event < events + count; event++) {
		size_t threads = model->threads.len;

		if (event->kind == EV_MARKER ||
		    (event->kind == EV_TEXT && event->text.kind == TEXT_MARKER))
			continue;
		if (model->started && event->kind != EV_TEXT && event->time_ns > model->origin_ns)
			TRY(catch_up(join, event->time_ns - 1));
		TRY(sink_put(&model->sink, event));
		join->changes += event->kind == EV_NAME || event->kind == EV_BEGIN ||
				 event->kind == EV_EXEC || model->threads.len != threads;
	}
	return NULL;
}

struct error *span_join_open(const char *path, struct model *model, struct span_join **out)
{
	struct span_join *join = *out = NEW(struct span_join);

	*join = (struct span_join){
		.sink.put = put, model, path, .ends = sorter_new(MOST_OPEN_SPANS), .changes = 1
	};
	TRY(span_log_open(path, &join->log));
	if (span_log_facts(join->log)->last_ns >= LEAST_WALL_NS)
		join->offset_ns = (u64)model->info->realtime_offset_ns;
	return NULL;
}

struct sink *span_join_sink(struct span_join *join)
{
	return join ? &join->sink : NULL;
}

/* Whether the log's times, multiplied by `factor`, would overlap the trace on either clock. */
static bool would_overlap(const struct span_join *join, long double factor)
{
	const struct span_log_facts *facts = span_log_facts(join->log);
	const struct model *model = join->model;
	long double first_ns = facts->first_ns * factor, last_ns = (facts->last_ns + 1) * factor;
	long double wall_ns = model->info->realtime_offset_ns;

	return (first_ns <= model->now_ns && last_ns >= model->origin_ns) ||
	       (first_ns <= model->now_ns + wall_ns && last_ns >= model->origin_ns + wall_ns);
}

static struct error *explain_times(const struct span_join *join)
{
	static const long double factors[] = { 1e3L, 1e6L, 1e9L, 1e-3L, 1e-6L };
	const struct span_log_facts *facts = span_log_facts(join->log);
	const struct model *model = join->model;
	bool is_wall = facts->last_ns >= LEAST_WALL_NS;
	u64 first_ns = sub_or_zero(facts->first_ns, join->offset_ns);
	u64 last_ns = sub_or_zero(facts->last_ns, join->offset_ns);

	for (size_t i = 0; i < ARRAY_SIZE(factors); i++)
		if (would_overlap(join, factors[i]))
			return error_new(
				"its times are in the wrong unit, %.0Lf times too %s; CSV and "
				"OTLP need nanoseconds, and Chrome's format microseconds",
				factors[i] > 1 ? factors[i] : 1 / factors[i],
				factors[i] > 1 ? "small" : "large");
	if (is_wall && !join->offset_ns)
		return error_new("it uses the wall clock, and the trace does not hold the time of "
				 "day; log CLOCK_MONOTONIC instead");
	return error_new(
		"they lie %s %s it; the log is of another run, or %s",
		text_time(first_ns > model->now_ns ? first_ns - model->now_ns
						   : sub_or_zero(model->origin_ns, last_ns))
			.s,
		first_ns > model->now_ns ? "after" : "before",
		is_wall ? "its wall clock is another machine's or is not in UTC"
			: "its clock is not CLOCK_MONOTONIC, or not in nanoseconds since boot");
}

static struct error *explain_threads(const struct span_join *join)
{
	if (join->matches[TID_AMBIGUOUS])
		return error_new(
			"an id such as %llu names threads in several pid namespaces; choose "
			"the program with -p",
			join->unmatched_tid);
	return error_new(
		"the trace has no thread %llu; log the result of gettid(), not a runtime's "
		"own id, and record that process, from its pid namespace or one above",
		join->unmatched_tid);
}

static void add_notes(const struct span_join *join, u64 unmatched)
{
	const struct span_log_facts *facts = span_log_facts(join->log);

	if (unmatched) {
		struct error *cause = explain_threads(join);

		model_note(join->model, "Left out %s of the log: %s.",
			   text_count(unmatched, "span").s, cause->message);
		error_free(cause);
	}
	if (facts->threadless)
		model_note(join->model,
			   "Left out %s of the log: asynchronous, or without a thread.",
			   text_count(facts->threadless, "span").s);
	if (facts->cut_short)
		model_note(join->model, "The log ends in the middle of a span, which is left out.");
}

struct error *span_join_finish(struct span_join *join)
{
	TRY(catch_up(join, join->model->now_ns));

	u64 unmatched = join->matches[TID_UNKNOWN] + join->matches[TID_AMBIGUOUS];

	add_notes(join, unmatched);
	if (join->matches[TID_FOUND] + join->matches[TID_UNSELECTED])
		return NULL;
	if (unmatched)
		return error_context(explain_threads(join), "no span in %s is of a traced thread",
				     join->path);
	return error_context(explain_times(join), "no span in %s overlaps the trace", join->path);
}

void span_join_close(struct span_join *join)
{
	if (!join)
		return;
	map_each(u64_vec, ends, &join->open_ends)
		vec_free(ends);
	map_free(&join->open_ends);
	map_free(&join->threads);
	map_free(&join->ids);
	sorter_free(join->ends);
	span_log_close(join->log);
	free(join);
}
