#include "views/timeline/timeline.h"

#include "views/timeline/detail.h"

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
	const struct waker *waker = span->block	 ? &span->block->waker
				    : span->wait ? &span->wait->waker
						 : NULL;
	struct track_span piece = {
		.start_ns = span->start_ns,
		.who = waker ? waker_who(timeline->model, waker) : WHO_NONE,
		.site = wait_site_of(&timeline->sites, timeline->evidence, thread, span),
		.cpu = span->cpu,
		.state = span->state,
		.reason = span->block ? span->block->reason : REASON_UNKNOWN,
		.waker_kind = waker ? waker->kind : WAKER_UNKNOWN,
	};

	add(timeline, &timeline->threads, thread->index, piece, span->end_ns);
}

static void on_wait(struct observer *self, struct thread *thread, const struct wait *wait)
{
	distribution_add(vec_slot(&timeline_of(self)->thread_delays, thread->index),
			 wait->end_ns - wait->start_ns);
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

/* The track of a CPU's handlers is idle between them. */
static void add_no_handler(struct timeline *timeline, u16 cpu, u64 until_ns)
{
	struct track_span span = {
		.start_ns = max_u64(tracks_at(&timeline->irqs, cpu)->end_ns,
				    timeline->model->window.from_ns),
		.who = WHO_NONE,
		.cpu = cpu,
		.state = USE_IDLE,
	};

	if (until_ns > span.start_ns)
		add(timeline, &timeline->irqs, cpu, span, until_ns);
}

static void on_irq(struct observer *self, const struct irq *irq)
{
	struct timeline *timeline = timeline_of(self);
	struct track_span span = { .start_ns = irq->start_ns,
				   .who = irq->number,
				   .cpu = irq->cpu,
				   .state = irq->soft ? USE_SOFTIRQ : USE_HARDIRQ };

	add_no_handler(timeline, irq->cpu, irq->start_ns);
	if (irq->end_ns > irq->start_ns)
		add(timeline, &timeline->irqs, irq->cpu, span, irq->end_ns);
}

struct timeline *timeline_new(struct model *model, const span_specs *specs, bool diagnose,
			      size_t max_weight)
{
	struct timeline *timeline = NEW(struct timeline);
	struct evidence_request least = { .history_bytes = USUAL_EVIDENCE.history_bytes / 4 };

	timeline->model = model;
	timeline->evidence = evidence_new(model, diagnose ? USUAL_EVIDENCE : least);
	timeline->max_weight = max_weight;
	timeline->observer = (struct observer){
		.wait = on_wait, .irq = on_irq, .span = on_span, .cpu_span = on_cpu_span
	};
	model_observe(model, &timeline->observer);
	app_spans_init(&timeline->spans, model, specs, max_weight / 4);
	timeline->sample_stride = 1;
	return timeline;
}

void timeline_finish(struct timeline *timeline)
{
	const struct model *model = timeline->model;

	for (size_t cpu = 0; cpu < timeline->irqs.tracks.len; cpu++)
		add_no_handler(timeline, (u16)cpu, model->window.to_ns);
	if (model->info->features & FEATURE_CPU_OWNERS)
		detail_reveal_cpu_owners(timeline);
	model_each_thread(thread, model) {
		if (thread->selected)
			distribution_merge(&timeline->delays,
					   vec_slot(&timeline->thread_delays, thread->index));
		else
			track_free(vec_slot(&timeline->threads.tracks, thread->index));
	}
	detail_weigh(&timeline->threads);
	detail_weigh(&timeline->cpus);
	app_spans_finish(&timeline->spans);
}

/* In the page, a sample with its stack and an application's span take the room of several spans. */
enum { SAMPLE_WEIGHT = 8, APP_SPAN_WEIGHT = 2 };

static size_t samples_weight(const struct timeline *timeline)
{
	size_t weight = 0, count;

	model_each_thread(thread, timeline->model)
		if (thread->selected && sample_log_of(timeline->evidence->samples, thread, &count))
			weight += count / timeline->sample_stride * SAMPLE_WEIGHT;
	return weight;
}

static size_t total_weight(const struct timeline *timeline)
{
	return timeline->threads.weight + timeline->cpus.weight + timeline->irqs.weight +
	       timeline->spans.kept.len + samples_weight(timeline);
}

/* The heaviest parts are cut first, so that none weighs more than the rest. */
bool timeline_reduce(struct timeline *timeline, double share)
{
	size_t before = total_weight(timeline);
	size_t tracks = max_u64(timeline->threads.weight,
				max_u64(timeline->cpus.weight, timeline->irqs.weight));
	size_t others =
		max_u64(timeline->spans.kept.len * APP_SPAN_WEIGHT, samples_weight(timeline));
	size_t max_weight = (size_t)((double)max_u64(tracks, others) * share);

	detail_reduce(timeline, &timeline->threads, max_weight);
	detail_reduce(timeline, &timeline->cpus, max_weight);
	detail_reduce(timeline, &timeline->irqs, max_weight);
	app_spans_reduce(&timeline->spans,
			 max_u64(max_weight / APP_SPAN_WEIGHT, TIMELINE_SPARED_WAITS));
	while (samples_weight(timeline) > max_weight)
		timeline->sample_stride *= 2;
	return total_weight(timeline) < before;
}

u64 timeline_grain_ns(const struct timeline *timeline)
{
	return max_u64(timeline->threads.grain_ns,
		       max_u64(timeline->cpus.grain_ns, timeline->irqs.grain_ns));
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
	vec_each(delays, &timeline->thread_delays)
		distribution_free(delays);
	vec_free(&timeline->thread_delays);
	distribution_free(&timeline->delays);
	app_spans_free(&timeline->spans);
	wait_sites_free(&timeline->sites);
	evidence_free(timeline->evidence);
	free(timeline);
}
