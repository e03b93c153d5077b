/*
 * A thread's time goes to the segment of the span that began last. A span that ends is its own
 * segment plus those after it, and hands its own to the span before it. So a record costs the same
 * however many spans are open, and spans may overlap in any way.
 */
#include "views/requests/marked.h"

#include <string.h>

enum { MOST_PENDING = 4096 };

/* A beginning or an end. One that a log puts inside a block or a wait must wait for that record. */
struct span_edge {
	u64 time_ns;
	u64 id;
	struct span_kind_totals *kind; /* NULL for a beginning */
	bool whole;
};

struct measured_span {
	u64 id;
	u64 start_ns;
	bool crossed; /* one that began before it has finished already */
	struct segment segment;
};

struct marked_thread {
	VEC(struct measured_span) open;
	VEC(struct span_edge) pending;
	struct segment spare; /* empty, with memory for the next span */
	u64 reached_ns;	      /* time up to here has been given out */
	u64 blamed_until_ns;  /* the end of the last wait that was added whole */
};

struct marked_spans {
	struct observer observer;
	struct span_subscriber subscriber;
	struct span_collector *collector;
	struct evidence *evidence;
	struct slowest *slowest;
	VEC(struct marked_thread) threads; /* by thread index */
	span_kinds kinds;		   /* by the index of their name; NULL if unused */
	u64 begun;
	bool interleaved;
};

static struct span_kind_totals *kind_of(struct marked_spans *marked, const struct span_name *name)
{
	struct span_kind_totals **kind = vec_slot(&marked->kinds, name->index);

	if (!*kind) {
		*kind = NEW(struct span_kind_totals);
		(*kind)->name = xstrdup(name->text);
	}
	return *kind;
}

static void count_span(struct marked_spans *marked, const struct thread *thread,
		       struct span_kind_totals *kind, struct measured_span *span,
		       struct measured_span *last)
{
	struct segment sum, *whole = &span->segment;

	if (span < last) {
		sum = (struct segment){ 0 };
		whole = &sum;
		for (struct measured_span *part = span; part <= last; part++) {
			segment_merge(whole, &part->segment);
			part->crossed |= part > span;
		}
	}
	marked->interleaved |= span->crossed && spending_total_ns(&whole->spent);
	whole->spent.count = 1;
	span_kind_add(kind, &whole->spent);
	slowest_offer(marked->slowest, kind, thread, span->start_ns, whole);
	if (span < last)
		segment_free(whole);
}

static void apply_edge(struct marked_spans *marked, const struct thread *thread,
		       const struct span_edge *edge)
{
	struct marked_thread *own = &marked->threads.at[thread->index];

	if (!edge->kind) {
		vec_push(&own->open,
			 (struct measured_span){ edge->id, edge->time_ns, .segment = own->spare });
		own->spare = (struct segment){ 0 };
		return;
	}

	struct measured_span *last = &own->open.at[own->open.len - 1], *span = last;

	while (span->id != edge->id)
		span--;
	if (edge->whole)
		count_span(marked, thread, edge->kind, span, last);
	if (span > own->open.at)
		segment_merge(&span[-1].segment, &span->segment);
	segment_free(&own->spare);
	segment_clear(&span->segment);
	own->spare = span->segment;
	memmove(span, span + 1, (size_t)(last - span) * sizeof(*span));
	own->open.len--;
}

static void give_out(struct marked_spans *marked, const struct thread *thread,
		     const struct thread_span *span, u64 until_ns)
{
	struct marked_thread *own = &marked->threads.at[thread->index];
	struct span_part part = {
		thread, span, { own->reached_ns, until_ns }, until_ns <= own->blamed_until_ns
	};

	if (until_ns <= own->reached_ns)
		return;
	if (own->open.len)
		segment_add_part(&own->open.at[own->open.len - 1].segment, marked->evidence, &part);
	own->reached_ns = until_ns;
}

/* Gives out `span`, and applies the edges that lie in it. */
static void advance(struct marked_spans *marked, const struct thread *thread,
		    const struct thread_span *span)
{
	struct marked_thread *own = &marked->threads.at[thread->index];
	size_t done = 0;

	for (; done < own->pending.len && own->pending.at[done].time_ns <= span->end_ns; done++) {
		give_out(marked, thread, span, own->pending.at[done].time_ns);
		apply_edge(marked, thread, &own->pending.at[done]);
	}
	give_out(marked, thread, span, span->end_ns);
	own->pending.len -= done;
	if (done && own->pending.len)
		memmove(own->pending.at, own->pending.at + done,
			own->pending.len * sizeof(struct span_edge));
}

/* A thread can run for any number of spans without a switch, so those cannot wait for a record. */
static void add_edge(struct marked_spans *marked, const struct thread *thread,
		     struct span_edge edge)
{
	struct marked_thread *own = vec_slot(&marked->threads, thread->index);
	u8 state = model_present(thread).state;
	struct thread_span present = { .end_ns = edge.time_ns,
				       .state = state == STATE_RUNNING ? STATE_RUNNING
								       : STATE_UNKNOWN };

	vec_push(&own->pending, edge);
	if (!(state_is_blocked(state) || state_is_runnable(state)) ||
	    own->pending.len > MOST_PENDING || edge.time_ns <= own->reached_ns)
		advance(marked, thread, &present);
}

static void on_began(struct span_subscriber *subscriber, struct app_span *span)
{
	struct marked_spans *marked = container_of(subscriber, struct marked_spans, subscriber);

	marked->begun++;
	add_edge(marked, span->thread, (struct span_edge){ span->start_ns, span->serial });
}

static void on_ended(struct span_subscriber *subscriber, struct app_span *span)
{
	struct marked_spans *marked = container_of(subscriber, struct marked_spans, subscriber);

	add_edge(marked, span->thread,
		 (struct span_edge){ span->end_ns, span->serial, kind_of(marked, span->name),
				     span->whole });
}

static void on_wait(struct observer *observer, struct thread *thread, const struct wait *wait)
{
	struct marked_spans *marked = container_of(observer, struct marked_spans, observer);
	struct marked_thread *own = vec_slot(&marked->threads, thread->index);

	if (!own->open.len || wait->start_ns >= blame_horizon_ns(marked->evidence->blame) ||
	    own->reached_ns != wait->start_ns ||
	    (own->pending.len && own->pending.at->time_ns < wait->end_ns))
		return;
	blame_wait(marked->evidence->blame, thread, wait,
		   &own->open.at[own->open.len - 1].segment.behind);
	own->blamed_until_ns = wait->end_ns;
}

static void on_span(struct observer *observer, struct thread *thread,
		    const struct thread_span *span)
{
	struct marked_spans *marked = container_of(observer, struct marked_spans, observer);

	vec_slot(&marked->threads, thread->index);
	advance(marked, thread, span);
	slowest_keep_up(marked->slowest);
}

struct marked_spans *marked_new(const span_specs *specs, struct slowest *slowest)
{
	struct marked_spans *marked = NEW(struct marked_spans);
	struct model *model = slowest->evidence->model;

	*marked = (struct marked_spans){ .observer = { .wait = on_wait, .span = on_span },
					 .subscriber = { on_began, on_ended },
					 .evidence = slowest->evidence,
					 .slowest = slowest };
	model_observe(model, &marked->observer);
	marked->collector = span_collector_new(model, specs, &marked->subscriber);
	return marked;
}

void marked_blame(struct marked_spans *marked, u64 until_ns)
{
	const struct model *model = marked->evidence->model;

	vec_each(own, &marked->threads)
		vec_each(span, &own->open)
			segment_blame(&span->segment, marked->evidence->blame,
				      model->threads.at[own - marked->threads.at], until_ns);
}

bool marked_has_spans(const struct marked_spans *marked)
{
	return marked->begun;
}

const struct span_collector *marked_collector(const struct marked_spans *marked)
{
	return marked->collector;
}

void marked_finish(struct marked_spans *marked, span_kinds *kinds)
{
	struct model *model = marked->evidence->model;

	span_collector_finish(marked->collector);
	model_each_thread(thread, model)
		if (thread->index < marked->threads.len)
			advance(marked, thread, &(struct thread_span){ .end_ns = NEVER });
	vec_each(each, span_collector_names(marked->collector)) {
		const struct span_name *name = *each;

		if (!(name->finished + name->unfinished + name->unmatched + name->instants))
			continue;

		struct span_kind_totals *kind = kind_of(marked, name);

		kind->unfinished = name->unfinished;
		kind->unmatched = name->unmatched;
		kind->instants = name->instants;
		vec_push(kinds, kind);
	}
	if (marked->interleaved)
		model_note(model,
			   "Spans interleave on a thread, as an asynchronous runtime's do. Each "
			   "shows what its thread did meanwhile, for whichever request.");
}

void marked_free(struct marked_spans *marked)
{
	vec_each(own, &marked->threads) {
		vec_each(span, &own->open)
			segment_free(&span->segment);
		segment_free(&own->spare);
		vec_free(&own->open);
		vec_free(&own->pending);
	}
	vec_each(kind, &marked->kinds) {
		if (*kind)
			span_kind_free(*kind);
		free(*kind);
	}
	vec_free(&marked->threads);
	vec_free(&marked->kinds);
	span_collector_free(marked->collector);
	free(marked);
}
