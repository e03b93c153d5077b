#include "views/cpus/usage.h"

/* One thread on one CPU. Which threads are selected is known only at the end. */
struct stay {
	const struct thread *thread;
	u16 cpu;
	u64 running_ns;
	u64 waiting_ns;
	u64 slices;
	u64 idle_after_ns;
	u64 idle_afters;
};

struct resident {
	struct stay *last_stay;
	u64 waited_until_ns; /* its present wait is booked up to here, to queues that it has left */
};

enum { LEVEL_SOFT, LEVEL_HARD, LEVELS };

struct place {
	u64 idle_ns;
	u64 nameless_ns; /* tasks of another pid namespace */
	u64 unknown_ns;
	struct stay *emptied_by;
	struct handler {
		struct irq_share *share; /* NULL if none runs */
		u64 since_ns;
		u64 interrupted_ns;
	} handlers[LEVELS];
};

struct cpu_usage {
	struct observer observer;
	const struct model *model;
	struct map stays;
	struct map irqs;		/* struct irq_share */
	VEC(struct resident) residents; /* by thread index */
	VEC(struct place) places;	/* by CPU */
};

static struct cpu_usage *usage_of(struct observer *observer)
{
	return container_of(observer, struct cpu_usage, observer);
}

static struct stay *stay_of(struct cpu_usage *usage, const struct thread *thread, u16 cpu)
{
	struct resident *resident = vec_slot(&usage->residents, thread->index);

	if (!resident->last_stay || resident->last_stay->cpu != cpu) {
		resident->last_stay = map_slot(&usage->stays, (u64)thread->index << 16 | cpu,
					       sizeof(struct stay));
		resident->last_stay->thread = thread;
		resident->last_stay->cpu = cpu;
	}
	return resident->last_stay;
}

static void on_cpu_span(struct observer *self, const struct cpu_span *span)
{
	struct cpu_usage *usage = usage_of(self);
	struct place *place = vec_slot(&usage->places, span->cpu);
	struct stay *emptied_by = TAKE(place->emptied_by);
	u64 length_ns = span->end_ns - span->start_ns;

	if (span->certainty == CPU_UNTRACED)
		return;
	if (span->thread) {
		stay_of(usage, span->thread, span->cpu)->running_ns += length_ns;
	} else if (span->tid == TID_IDLE) {
		place->idle_ns += length_ns;
		if (emptied_by) {
			emptied_by->idle_after_ns += length_ns;
			emptied_by->idle_afters++;
		}
	} else if (span->tid == TID_FOREIGN) {
		place->nameless_ns += length_ns;
	} else {
		place->unknown_ns += length_ns;
	}
}

static void on_slice(struct observer *self, struct thread *thread, const struct slice *slice)
{
	struct cpu_usage *usage = usage_of(self);
	struct stay *stay = stay_of(usage, thread, slice->cpu);

	stay->slices++;
	if (slice->cpu < MAX_CPUS && slice->event->sw.next_tid == TID_IDLE)
		vec_slot(&usage->places, slice->cpu)->emptied_by = stay;
}

static void book_wait(struct cpu_usage *usage, const struct thread *thread, u16 cpu, u64 start_ns,
		      u64 end_ns)
{
	struct stay *stay = stay_of(usage, thread, cpu);
	struct resident *resident = &usage->residents.at[thread->index];

	stay->waiting_ns += sub_or_zero(end_ns, max_u64(start_ns, resident->waited_until_ns));
	resident->waited_until_ns = end_ns;
}

static void on_span(struct observer *self, struct thread *thread, const struct thread_span *span)
{
	if (state_is_runnable(span->state) && span->state != STATE_THROTTLED)
		book_wait(usage_of(self), thread, span->cpu, span->start_ns, span->end_ns);
}

/* A span names the CPU where a wait ended, but until the thread was moved it queued elsewhere. */
static void on_migration(struct observer *self, struct thread *thread, const struct event *event)
{
	struct cpu_usage *usage = usage_of(self);
	const struct thread_clock *clock = &thread->clock;
	bool queued = state_is_runnable(clock->state);

	if (event->migrate.cause == CAUSE_WAKEUP || clock->state == STATE_RUNNING ||
	    !(queued || step_is_woken(clock)) ||
	    !(usage->model->info->features & FEATURE_MIGRATIONS))
		return;
	book_wait(usage, thread, event->migrate.from_cpu,
		  window_clamp(&usage->model->window, queued ? clock->since_ns : clock->woken_ns),
		  event->time_ns);
}

/* A hardirq can interrupt a softirq, and is not counted twice. */
static void track_irq(struct cpu_usage *usage, struct place *place, const struct event *event)
{
	const struct window *window = &usage->model->window;
	bool soft = event->flags & EVF_SOFT;
	struct handler *handler = &place->handlers[soft ? LEVEL_SOFT : LEVEL_HARD];
	u64 now_ns = window_clamp(window, event->time_ns);

	if (!(event->flags & EVF_EXIT)) {
		u64 key = (u64)event->cpu << 32 | (soft ? BIT(16) : 0) | event->irq.number;

		*handler = (struct handler){ map_slot(&usage->irqs, key, sizeof(struct irq_share)),
					     now_ns };
		handler->share->cpu = event->cpu;
		handler->share->number = event->irq.number;
		handler->share->soft = soft;
	} else if (handler->share) {
		u64 length_ns = sub_or_zero(now_ns, handler->since_ns);

		handler->share->time_ns += sub_or_zero(length_ns, handler->interrupted_ns);
		handler->share->count += length_ns || window_holds(window, event->time_ns);
		handler->share = NULL;
		if (!soft)
			place->handlers[LEVEL_SOFT].interrupted_ns += length_ns;
	}
}

static void drop_handlers(struct place *place)
{
	place->handlers[LEVEL_SOFT].share = place->handlers[LEVEL_HARD].share = NULL;
}

/* A handler whose end went unseen must not be paired with a later one's. */
static void on_event(struct observer *self, const struct event *event)
{
	struct cpu_usage *usage = usage_of(self);

	if (event->kind == EV_IRQ && event->cpu < MAX_CPUS)
		track_irq(usage, vec_slot(&usage->places, event->cpu), event);
	else if ((event->kind == EV_SWITCH || event->kind == EV_LOST) &&
		 event->cpu < usage->places.len)
		drop_handlers(&usage->places.at[event->cpu]);
	else if (event->kind == EV_LOST && event->cpu == CPU_NONE)
		vec_each(place, &usage->places)
			drop_handlers(place);
}

struct cpu_usage *cpu_usage_new(struct model *model)
{
	struct cpu_usage *usage = NEW(struct cpu_usage);

	usage->observer = (struct observer){
		.cpu_span = on_cpu_span,
		.slice = on_slice,
		.span = on_span,
		.migration = on_migration,
		.event = on_event,
	};
	usage->model = model;
	model_observe(model, &usage->observer);
	return usage;
}

void cpu_usage_free(struct cpu_usage *usage)
{
	map_free(&usage->stays);
	map_free(&usage->irqs);
	vec_free(&usage->residents);
	vec_free(&usage->places);
	free(usage);
}

static int larger_share_first(const void *left, const void *right)
{
	const struct thread_share *a = left, *b = right;

	return a->time_ns != b->time_ns ? COMPARE(b->time_ns, a->time_ns)
					: COMPARE(a->thread->index, b->thread->index);
}

static int larger_irq_first(const void *left, const void *right)
{
	const struct irq_share *a = left, *b = right;

	return a->time_ns != b->time_ns ? COMPARE(b->time_ns, a->time_ns)
					: COMPARE(a->number, b->number);
}

static void add_stay(struct cpu_row *row, const struct stay *stay, bool whole)
{
	if (!stay->thread->selected && !whole)
		return;
	row->busy_ns += stay->running_ns;
	row->waiting_ns += stay->waiting_ns;
	row->switches += stay->slices;
	if (stay->running_ns)
		vec_push(&row->occupants,
			 (struct thread_share){ stay->thread, stay->running_ns, stay->slices });
	if (whole && stay->idle_afters)
		vec_push(&row->idle_after, (struct thread_share){ stay->thread, stay->idle_after_ns,
								  stay->idle_afters });
}

static void complete_row(struct cpu_usage *usage, struct cpu_row *row, bool whole)
{
	const struct model *model = usage->model;
	const struct place *place = vec_slot(&usage->places, row->cpu);

	row->window_ns = model_window_ns(model);
	if (whole) {
		row->busy_ns += place->nameless_ns;
		row->idle_ns = place->idle_ns;
		row->unknown_ns = sub_or_zero(row->window_ns, row->busy_ns + row->idle_ns);
		row->switches = row->cpu < model->cpus.len ? model->cpus.at[row->cpu].switches : 0;
	} else {
		row->idle_ns = UNKNOWN_NS;
		row->unknown_ns = place->unknown_ns;
		row->untraced_ns = sub_or_zero(row->window_ns, row->busy_ns + row->unknown_ns);
	}
	if (!(model->info->features & FEATURE_IRQS))
		row->hardirq_ns = row->softirq_ns = UNKNOWN_NS;
	vec_sort(&row->occupants, larger_share_first);
	vec_sort(&row->idle_after, larger_share_first);
	vec_sort(&row->irqs, larger_irq_first);
}

/* Makes the chosen rows, and returns for each CPU its row's number plus one, or 0. */
static u32_vec make_rows(struct cpu_usage_result *result, size_t count, const u32_vec *cpus)
{
	u32_vec numbers = { 0 };

	vec_slot(&numbers, CPU_NONE);
	for (size_t i = 0; i < cpus->len; i++)
		if (cpus->at[i] < count)
			numbers.at[cpus->at[i]] = 1;
	for (size_t cpu = 0; cpu < count; cpu++) {
		if (cpus->len && !numbers.at[cpu])
			continue;
		vec_push(&result->cpus, (struct cpu_row){ .cpu = (u16)cpu });
		numbers.at[cpu] = (u32)result->cpus.len;
	}
	return numbers;
}

struct cpu_usage_result cpu_usage_result_of(struct cpu_usage *usage, const u32_vec *cpus)
{
	const struct model *model = usage->model;
	const struct filter *filter = model->filter;
	struct cpu_usage_result result = {
		.whole = (model->info->features & FEATURE_ALL_TASKS) &&
			 !selection_narrows(&filter->selection),
	};
	AUTO_VEC u32_vec numbers =
		make_rows(&result, max_u64(model->cpus.len, usage->places.len), cpus);

	map_each(const struct stay, stay, &usage->stays)
		if (numbers.at[stay->cpu])
			add_stay(&result.cpus.at[numbers.at[stay->cpu] - 1], stay, result.whole);
	map_each(const struct irq_share, irq, &usage->irqs) {
		if (!numbers.at[irq->cpu] || !irq->count)
			continue;

		struct cpu_row *row = &result.cpus.at[numbers.at[irq->cpu] - 1];

		*(irq->soft ? &row->softirq_ns : &row->hardirq_ns) += irq->time_ns;
		vec_push(&row->irqs, *irq);
	}
	vec_each(row, &result.cpus)
		complete_row(usage, row, result.whole);
	return result;
}

void cpu_usage_result_free(struct cpu_usage_result *result)
{
	vec_each(row, &result->cpus) {
		vec_free(&row->occupants);
		vec_free(&row->idle_after);
		vec_free(&row->irqs);
	}
	vec_free(&result->cpus);
}
