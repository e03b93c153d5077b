#include "views/timeline/pack.h"

#include "stream/recording/format.h"

enum pack_column {
	PACK_TRACK,
	PACK_KIND,
	PACK_RUN_NS,
	PACK_WAIT_NS,
	PACK_OTHER_NS,
	PACK_GAP_NS,
	PACK_CPU,
	PACK_REASON,
	PACK_WAKER,
	PACK_SITE,
	PACK_HOLDER,
	PACK_MIX,
	PACK_STEP_NS, /* from a thread's last sample, or the start of its last application span */
	PACK_APP_SPAN_NS,
	PACK_NAME, /* of an application span; or a sample's stack */
};

_Static_assert(PACK_NAME + 1 == PACK_COLUMNS, "every column needs its planes");

/* PACK_KIND holds a state and these. */
enum {
	KIND_ON_CPU = 0x10, /* the CPU's track has the same span, and leaves it out */
	KIND_WOKEN = 0x20,
};

struct packer {
	struct pack *pack;
	const struct timeline *timeline;
	u64 start_ns;
	u8 **shared;   /* by thread index and span: whether it is KIND_ON_CPU */
	size_t *hints; /* by thread index: its span that was last looked up */
};

/* What a thread's earlier spans had. A value that repeats is written as 0. */
struct last_values {
	u64 cpu, waker, site;
};

static void put(struct packer *packer, enum pack_column column, u64 value)
{
	u8 bytes[MAX_VARINT_SIZE];
	size_t size = (size_t)(varint_put(bytes, value) - bytes);

	for (size_t i = 0; i < size; i++)
		vec_push(&packer->pack->planes[column][min_u64(i, PACK_PLANES - 1)], bytes[i]);
}

static void put_change(struct packer *packer, enum pack_column column, u64 *previous, u64 value)
{
	put(packer, column, value == *previous ? 0 : value + 1);
	*previous = value;
}

static void put_length(struct packer *packer, const struct track *track, size_t index,
		       enum pack_column column)
{
	const struct track_span *span = &track->spans.at[index];

	if (span->state != SPAN_MIXED)
		put(packer, column, track_span_ns(track, index));
	for (size_t state = 0; span->state == SPAN_MIXED && state < STATE_COUNT; state++)
		put(packer, PACK_MIX, track->mixes.at[span->mix].state_ns[state]);
}

static void put_thread_span(struct packer *packer, const struct track *track, size_t index,
			    bool shared, struct last_values *previous)
{
	const struct track_span *span = &track->spans.at[index];
	bool running = span->state == STATE_RUNNING, waiting = state_is_runnable(span->state);
	bool blocked = state_is_blocked(span->state);

	put(packer, PACK_KIND,
	    span->state | (shared ? KIND_ON_CPU : 0) | (span->waker_kind ? KIND_WOKEN : 0));
	put_length(packer, track, index,
		   running   ? PACK_RUN_NS
		   : waiting ? PACK_WAIT_NS
			     : PACK_OTHER_NS);
	put_change(packer, PACK_CPU, &previous->cpu, (u16)(span->cpu + 1));
	if (span->waker_kind)
		put_change(packer, PACK_WAKER, &previous->waker,
			   (u64)(u32)(span->who + 1) * 8 + (span->waker_kind & 7));
	if (blocked)
		put(packer, PACK_REASON, span->reason);
	if (blocked || waiting)
		put_change(packer, PACK_SITE, &previous->site, span->site);
}

static void put_thread(struct packer *packer, u32 index)
{
	const struct track *track = tracks_at(&packer->timeline->threads, index);
	struct last_values previous = { 0 };

	put(packer, PACK_TRACK, track->spans.len);
	put(packer, PACK_TRACK,
	    track->spans.len ? track->spans.at[0].start_ns - packer->start_ns : 0);
	for (size_t i = 0; i < track->spans.len; i++)
		put_thread_span(packer, track, i, packer->shared[index][i], &previous);
}

static void put_app_spans(struct packer *packer, const struct thread *thread)
{
	size_t count;
	const struct kept_span *spans =
		app_spans_of(&packer->timeline->spans, thread->index, &count);

	put(packer, PACK_TRACK, count);
	for (size_t i = 0; i < count; i++) {
		put(packer, PACK_STEP_NS,
		    spans[i].start_ns - (i ? spans[i - 1].start_ns : packer->start_ns));
		put(packer, PACK_APP_SPAN_NS, spans[i].end_ns - spans[i].start_ns);
		put(packer, PACK_NAME, spans[i].name->index * 2ULL + !spans[i].whole);
	}
}

static void put_samples(struct packer *packer, const struct thread *thread)
{
	size_t count, stride = packer->timeline->sample_stride;
	const struct logged_sample *samples =
		sample_log_of(packer->timeline->evidence->samples, thread, &count);
	u64 last_ns = packer->start_ns;

	put(packer, PACK_TRACK, count / stride);
	for (size_t i = stride - 1; i < count; i += stride) {
		put(packer, PACK_STEP_NS, sub_or_zero(samples[i].time_ns, last_ns));
		put(packer, PACK_NAME, samples[i].stack);
		last_ns = max_u64(last_ns, samples[i].time_ns);
	}
}

/* A CPU's span that repeats its holder's running span is written once, in the holder's track. */
static bool share(struct packer *packer, const struct track *cpu, size_t index)
{
	const struct track_span *held = &cpu->spans.at[index];

	if (held->state != USE_BUSY || held->who == WHO_NONE || !packer->shared[held->who])
		return false;

	const struct track *track = tracks_at(&packer->timeline->threads, held->who);
	size_t i = track_find_near(track, held->start_ns, packer->hints[held->who]);

	packer->hints[held->who] = i;
	if (i == track->spans.len || track->spans.at[i].state != STATE_RUNNING ||
	    track->spans.at[i].cpu != held->cpu || track->spans.at[i].start_ns != held->start_ns ||
	    track_span_end(track, i) != track_span_end(cpu, index))
		return false;
	packer->shared[held->who][i] = true;
	return true;
}

/* Idle time is what the written and the shared spans leave over. */
static void put_cpu(struct packer *packer, const struct track *track)
{
	u64 end_ns = packer->start_ns, count = 0, idle = 0;

	for (size_t i = 0; i < track->spans.len; i++) {
		const struct track_span *span = &track->spans.at[i];

		idle += span->state == USE_IDLE;
		if (span->state == USE_IDLE || share(packer, track, i))
			continue;
		put(packer, PACK_GAP_NS, span->start_ns - end_ns);
		put(packer, PACK_HOLDER, (u64)(u32)(span->who + 1) * 16 + span->state);
		put_length(packer, track, i, PACK_RUN_NS);
		end_ns = track_span_end(track, i);
		count++;
	}
	put(packer, PACK_TRACK, track->spans.len - idle);
	put(packer, PACK_TRACK, count);
}

void pack_timeline(struct pack *pack, const struct timeline *timeline,
		   const struct summary *summary, size_t cpus)
{
	size_t threads = timeline->model->threads.len;
	AUTO_FREE u8 **shared = xcalloc(threads + 1, sizeof(*shared));
	AUTO_FREE size_t *hints = xcalloc(threads + 1, sizeof(*hints));
	struct packer packer = { pack, timeline, summary->start_ns, shared, hints };

	vec_each(row, &summary->rows) {
		u32 index = row->thread->index;

		shared[index] = xcalloc(tracks_at(&timeline->threads, index)->spans.len + 1, 1);
	}
	for (size_t cpu = 0; cpu < cpus; cpu++) {
		put_cpu(&packer, tracks_at(&timeline->cpus, cpu));
		put_cpu(&packer, tracks_at(&timeline->irqs, cpu));
	}
	vec_each(row, &summary->rows) {
		put_thread(&packer, row->thread->index);
		put_app_spans(&packer, row->thread);
		put_samples(&packer, row->thread);
	}
	for (size_t index = 0; index < threads; index++)
		free(shared[index]);
}

void pack_free(struct pack *pack)
{
	for (size_t column = 0; column < PACK_COLUMNS; column++)
		for (size_t plane = 0; plane < PACK_PLANES; plane++)
			vec_free(&pack->planes[column][plane]);
}
