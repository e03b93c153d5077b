#include "views/requests/bursts.h"

#include "base/text.h"

/* The threads of a pool share one. */
struct burst_kind {
	struct span_kind_totals totals;
	char comm[COMM_SIZE];
};

struct burst_thread {
	struct segment segment;
	u64 start_ns;
	bool working;
	bool blamed; /* as in struct span_part, of its last wait */
	struct rests rests;
	char comm[COMM_SIZE]; /* that `kind` was found for */
	struct burst_kind *kind;
};

struct burst_finder {
	struct observer observer;
	struct evidence *evidence;
	struct slowest *slowest;
	VEC(struct burst_thread) threads; /* by thread index */
	struct map kinds;		  /* by the stem of the name */
	bool stopped;
};

static struct span_kind_totals *kind_of(struct burst_finder *finder, struct burst_thread *own,
					const struct thread *thread)
{
	char stem[COMM_SIZE] = "";

	if (own->kind && !memcmp(own->comm, thread->comm, COMM_SIZE))
		return &own->kind->totals;
	memcpy(own->comm, thread->comm, COMM_SIZE);
	name_stem(stem, thread->comm);
	own->kind = map_slot_key(&finder->kinds, stem, strlen(stem), sizeof(*own->kind));
	if (own->kind->totals.is_burst)
		name_widen(own->kind->comm, thread->comm);
	else
		memcpy(own->kind->comm, thread->comm, COMM_SIZE);
	own->kind->totals.is_burst = true;
	return &own->kind->totals;
}

static void end_burst(struct burst_finder *finder, struct burst_thread *own,
		      const struct thread *thread, bool whole)
{
	if (!own->working)
		return;

	struct span_kind_totals *kind = kind_of(finder, own, thread);

	own->segment.spent.count = 1;
	kind->unfinished += !whole;
	if (whole) {
		span_kind_add(kind, &own->segment.spent);
		slowest_offer(finder->slowest, kind, thread, own->start_ns, &own->segment);
	}
	segment_clear(&own->segment);
	own->working = false;
}

static bool ends_burst(const struct burst_finder *finder, struct burst_thread *own,
		       const struct thread *thread, const struct block *block)
{
	const struct thread_blocks *blocks = blocks_of(finder->evidence->blocks, thread);
	enum block_kind kind = blocks_kind(finder->evidence->blocks, thread,
					   &blocks->totals.at[blocks->last_total]);

	return block_ends_burst(&own->rests, &blocks->habits, block, kind);
}

static void on_wait(struct observer *observer, struct thread *thread, const struct wait *wait)
{
	struct burst_finder *finder = container_of(observer, struct burst_finder, observer);
	struct burst_thread *own = vec_slot(&finder->threads, thread->index);

	own->blamed = wait->start_ns < blame_horizon_ns(finder->evidence->blame);
	if (own->working && own->blamed && !finder->stopped)
		blame_wait(finder->evidence->blame, thread, wait, &own->segment.behind);
}

static void on_span(struct observer *observer, struct thread *thread,
		    const struct thread_span *span)
{
	struct burst_finder *finder = container_of(observer, struct burst_finder, observer);

	if (!thread->selected || finder->stopped)
		return;

	struct burst_thread *own = vec_slot(&finder->threads, thread->index);
	struct span_part part = { thread, span, { span->start_ns, span->end_ns }, own->blamed };

	if (span->state == STATE_UNKNOWN) { /* which may hide an idle wait */
		end_burst(finder, own, thread, false);
	} else if (span->block && ends_burst(finder, own, thread, span->block)) {
		end_burst(finder, own, thread, true);
		own->working = !span->cut;
		own->start_ns = span->end_ns;
	} else if (own->working) {
		segment_add_part(&own->segment, finder->evidence, &part);
	}
	slowest_keep_up(finder->slowest);
}

struct burst_finder *bursts_new(struct slowest *slowest)
{
	struct burst_finder *finder = NEW(struct burst_finder);

	finder->observer = (struct observer){ .wait = on_wait, .span = on_span };
	finder->evidence = slowest->evidence;
	finder->slowest = slowest;
	model_observe(finder->evidence->model, &finder->observer);
	return finder;
}

void bursts_blame(struct burst_finder *finder, u64 until_ns)
{
	const struct model *model = finder->evidence->model;

	vec_each(own, &finder->threads)
		segment_blame(&own->segment, finder->evidence->blame,
			      model->threads.at[own - finder->threads.at], until_ns);
}

void bursts_stop(struct burst_finder *finder)
{
	finder->stopped = true;
}

/* A thread that never rests may be the very problem, and has no finished burst to show it. */
static void note_restless(struct burst_finder *finder, const struct thread *thread,
			  const struct burst_thread *own)
{
	struct model *model = finder->evidence->model;
	const struct slowest *slowest = finder->slowest;
	u64 length_ns = own->working ? spending_total_ns(&own->segment.spent)
			: own->rests.sleeps + own->rests.work_waits
				? 0
				: thread->totals.state_ns[STATE_RUNNING];

	if (!thread->ended && length_ns > model_window_ns(model) / 10 &&
	    (!slowest->spans.len || length_ns > slowest->spans.at->length_ns))
		model_note(model,
			   "%s %u was still at work when the trace ended, after at least %s; "
			   "`schedwhy explain` tells why.",
			   text_comm(thread->comm).s, thread->tid, text_time(length_ns).s);
}

void bursts_finish(struct burst_finder *finder, span_kinds *kinds)
{
	struct model *model = finder->evidence->model;

	model_each_thread(thread, model) {
		struct burst_thread *own = vec_slot(&finder->threads, thread->index);

		if (thread->selected)
			note_restless(finder, thread, own);
		end_burst(finder, own, thread, false);
	}
	map_each(struct burst_kind, kind, &finder->kinds) {
		kind->totals.name = xstrdup(text_comm(kind->comm).s);
		vec_push(kinds, &kind->totals);
	}
	if (!(model->info->features & FEATURE_OBJECTS))
		model_note(model,
			   "This source does not show what threads wait for, so a wait for a "
			   "lock or a peer ends a burst as an idle one does.");
}

void bursts_free(struct burst_finder *finder)
{
	if (!finder)
		return;
	vec_each(own, &finder->threads)
		segment_free(&own->segment);
	map_each(struct burst_kind, kind, &finder->kinds)
		span_kind_free(&kind->totals);
	vec_free(&finder->threads);
	map_free(&finder->kinds);
	free(finder);
}
