#include "views/timeline/timeline.h"

#include "views/timeline/detail.h"

/* A waiting thread left the queue of `cpu`. */
struct departure {
	u64 time_ns;
	u16 cpu;
};

struct timeline_thread {
	VEC(struct departure) departures; /* since it last ran */
	struct distribution delays;
};

/* What a CPU is in the middle of. A hardware interrupt can come during a softirq. */
struct timeline_handlers {
	u64 since_ns;
	bool hard, soft;
	u16 hard_number, soft_number;
};

static struct timeline *timeline_of(struct observer *observer)
{
	return container_of(observer, struct timeline, observer);
}

const struct track *tracks_at(const struct tracks *tracks, size_t index)
{
	static const struct track empty;

	return index < tracks->tracks.len ? &tracks->tracks.at[index] : &empty;
}

static void add(struct timeline *timeline, struct tracks *tracks, size_t index,
		struct track_span span, u64 end_ns)
{
	track_add(vec_slot(&tracks->tracks, index), span, end_ns);
	if (++tracks->weight <= max_u64(tracks->reduce_at, timeline->max_weight))
		return;
	detail_reduce(timeline, tracks, timeline->max_weight / 4 * 3);
	tracks->reduce_at = tracks->weight / 3 * 4;
}

static u32 waker_who(const struct model *model, const struct waker *waker)
{
	if (waker->kind != WAKER_THREAD)
		return waker->irq == IRQ_NONE ? WHO_NONE : waker->irq;

	const struct thread *thread = model_find(model, waker->tid);

	return thread ? thread->index : WHO_NONE;
}

static void on_span(struct observer *self, struct thread *thread, const struct thread_span *span)
{
	struct timeline *timeline = timeline_of(self);
	struct timeline_thread *pending = vec_slot(&timeline->pending, thread->index);
	struct track_span piece = {
		.start_ns = span->start_ns,
		.who = waker_who(timeline->model, &span->waker),
		.stack = span->stack,
		.state = span->state,
		.reason = span->reason,
		.waker_kind = span->waker.kind,
	};

	/* A wait is split where the thread changed queues, so that each piece has one CPU. */
	vec_each(departure, &pending->departures) {
		if (!state_is_runnable(span->state) || departure->time_ns <= piece.start_ns)
			continue;
		piece.cpu = departure->cpu;
		add(timeline, &timeline->threads, thread->index, piece,
		    min_u64(departure->time_ns, span->end_ns));
		piece.start_ns = min_u64(departure->time_ns, span->end_ns);
	}
	piece.cpu = span->cpu;
	add(timeline, &timeline->threads, thread->index, piece, span->end_ns);
}

static void on_migration(struct observer *self, struct thread *thread, const struct event *event)
{
	struct timeline_thread *pending = vec_slot(&timeline_of(self)->pending, thread->index);
	enum migration_cause cause = event->migrate.cause;

	/* A move that was only inferred from the next arrival has no time of its own. */
	if (cause != CAUSE_WAKEUP && event->cpu != CPU_NONE)
		vec_push(&pending->departures,
			 (struct departure){ event->time_ns, event->migrate.from_cpu });
}

static void on_arrival(struct observer *self, struct thread *thread, const struct arrival *arrival)
{
	struct timeline_thread *pending = vec_slot(&timeline_of(self)->pending, thread->index);

	pending->departures.len = 0;
	if (arrival->delay_ns != UNKNOWN_NS)
		distribution_add(&pending->delays, arrival->delay_ns);
}

static void on_cpu_span(struct observer *self, const struct cpu_span *span)
{
	struct timeline *timeline = timeline_of(self);
	struct track_span piece = {
		.start_ns = span->start_ns,
		.who = span->thread ? span->thread->index : WHO_NONE,
		.cpu = span->cpu,
	};
	u8 use = span->tid == TID_IDLE ? USE_IDLE : span->tid == TID_NONE ? USE_UNKNOWN : USE_BUSY;

	if (span->certainty == CPU_CERTAIN) {
		piece.state = use;
	} else if (span->certainty == CPU_UNTRACED) {
		piece.state = USE_UNTRACED;
		piece.reason = use; /* for detail_reveal_cpu_owners */
	}
	add(timeline, &timeline->cpus, span->cpu, piece, span->end_ns);
}

/* Closes the span that the interrupt track of `cpu` is in. */
static void close_handler(struct timeline *timeline, u16 cpu, u64 time_ns)
{
	const struct window *window = &timeline->model->window;
	struct timeline_handlers *open = vec_slot(&timeline->handlers, cpu);
	struct track_span span = {
		.start_ns = window_clamp(window, open->since_ns),
		.who = open->hard   ? open->hard_number
		       : open->soft ? open->soft_number
				    : WHO_NONE,
		.cpu = cpu,
		.state = open->hard   ? USE_HARDIRQ
			 : open->soft ? USE_SOFTIRQ
				      : USE_IDLE,
	};

	open->since_ns = time_ns;
	if (window_clamp(window, time_ns) > span.start_ns)
		add(timeline, &timeline->irqs, cpu, span, window_clamp(window, time_ns));
}

/* A handler whose end was not seen has no known length, and is left out. */
static void drop_handlers(struct timeline *timeline, const struct event *event)
{
	for (size_t cpu = 0; cpu < timeline->handlers.len; cpu++)
		if (event->cpu == cpu || event->cpu == CPU_NONE)
			timeline->handlers.at[cpu].hard = timeline->handlers.at[cpu].soft = false;
}

static void on_event(struct observer *self, const struct event *event)
{
	struct timeline *timeline = timeline_of(self);

	if (event->kind == EV_LOST)
		drop_handlers(timeline, event);
	if (event->kind != EV_IRQ || event->cpu >= MAX_CPUS)
		return;

	struct timeline_handlers *open = vec_slot(&timeline->handlers, event->cpu);
	bool soft = event->flags & EVF_SOFT, entry = !(event->flags & EVF_EXIT);

	if (soft || entry)
		open->hard = false;
	if (soft && entry)
		open->soft = false;
	close_handler(timeline, event->cpu, event->time_ns);
	*(soft ? &open->soft : &open->hard) = entry;
	*(soft ? &open->soft_number : &open->hard_number) = event->irq.number;
}

struct timeline *timeline_new(struct model *model, size_t max_weight)
{
	struct timeline *timeline = NEW(struct timeline);

	timeline->model = model;
	timeline->max_weight = max_weight;
	timeline->observer = (struct observer){ .span = on_span,
						.arrival = on_arrival,
						.cpu_span = on_cpu_span,
						.migration = on_migration,
						.event = on_event };
	model_observe(model, &timeline->observer);
	return timeline;
}

void timeline_finish(struct timeline *timeline)
{
	const struct model *model = timeline->model;

	for (size_t cpu = 0; cpu < timeline->handlers.len; cpu++)
		close_handler(timeline, (u16)cpu, model->window.to_ns);
	if (model->info->features & FEATURE_CPU_OWNERS)
		detail_reveal_cpu_owners(timeline);
	model_each_thread(thread, model) {
		if (thread->selected)
			distribution_merge(&timeline->delays,
					   &vec_slot(&timeline->pending, thread->index)->delays);
		else
			track_free(vec_slot(&timeline->threads.tracks, thread->index));
	}
	detail_weigh(&timeline->threads);
	detail_weigh(&timeline->cpus);
}

bool timeline_reduce(struct timeline *timeline, size_t max_weight)
{
	size_t before = timeline->threads.weight + timeline->cpus.weight + timeline->irqs.weight;

	detail_reduce(timeline, &timeline->threads, max_weight);
	detail_reduce(timeline, &timeline->cpus, max_weight);
	detail_reduce(timeline, &timeline->irqs, max_weight);
	return timeline->threads.weight + timeline->cpus.weight + timeline->irqs.weight < before;
}

static void tracks_free(struct tracks *tracks)
{
	vec_each(track, &tracks->tracks)
		track_free(track);
	vec_free(&tracks->tracks);
}

void timeline_free(struct timeline *timeline)
{
	tracks_free(&timeline->threads);
	tracks_free(&timeline->cpus);
	tracks_free(&timeline->irqs);
	vec_each(pending, &timeline->pending) {
		vec_free(&pending->departures);
		distribution_free(&pending->delays);
	}
	vec_free(&timeline->pending);
	vec_free(&timeline->handlers);
	distribution_free(&timeline->delays);
	free(timeline);
}
