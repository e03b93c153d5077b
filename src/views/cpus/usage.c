#include "views/cpus/usage.h"

/* One thread on one CPU. Which threads are selected is known only at the end. */
struct cpu_stay {
	const struct thread *thread;
	u16 cpu;
	u64 running_ns;
	u64 waiting_ns;
	u64 slices;
	u64 idle_after_ns;
	u64 idle_afters;
};

struct cpu_counts {
	u64 idle_ns;
	u64 nameless_ns; /* tasks of another pid namespace */
	u64 unknown_ns;
	struct cpu_stay *emptied_by;
};

struct cpu_usage {
	struct observer observer;
	const struct model *model;
	struct map stays;
	struct map irqs;		   /* struct irq_share */
	VEC(struct cpu_stay *) last_stays; /* by thread index */
	VEC(struct cpu_counts) places;	   /* by CPU */
};

static struct cpu_usage *usage_of(struct observer *observer)
{
	return container_of(observer, struct cpu_usage, observer);
}

static struct cpu_stay *stay_of(struct cpu_usage *usage, const struct thread *thread, u16 cpu)
{
	struct cpu_stay **last = vec_slot(&usage->last_stays, thread->index);

	if (!*last || (*last)->cpu != cpu) {
		*last = map_slot(&usage->stays, (u64)thread->index << 16 | cpu,
				 sizeof(struct cpu_stay));
		(*last)->thread = thread;
		(*last)->cpu = cpu;
	}
	return *last;
}

static void on_cpu_span(struct observer *self, const struct cpu_span *span)
{
	struct cpu_usage *usage = usage_of(self);
	struct cpu_counts *place = vec_slot(&usage->places, span->cpu);
	struct cpu_stay *emptied_by = TAKE(place->emptied_by);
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
	struct cpu_stay *stay = stay_of(usage, thread, slice->cpu);

	stay->slices++;
	if (slice->cpu < MAX_CPUS && slice->next_tid == TID_IDLE)
		vec_slot(&usage->places, slice->cpu)->emptied_by = stay;
}

static void on_span(struct observer *self, struct thread *thread, const struct thread_span *span)
{
	if (span->wait && span->state != STATE_THROTTLED)
		stay_of(usage_of(self), thread, span->cpu)->waiting_ns +=
			span->end_ns - span->start_ns;
}

static void on_irq(struct observer *self, const struct irq *irq)
{
	u64 key = (u64)irq->cpu << 32 | (irq->soft ? BIT(16) : 0) | irq->number;
	struct irq_share *share = map_slot(&usage_of(self)->irqs, key, sizeof(*share));

	*share = (struct irq_share){ irq->cpu, irq->number, irq->soft,
				     share->time_ns + irq->end_ns - irq->start_ns,
				     share->count + irq->last };
}

struct cpu_usage *cpu_usage_new(struct model *model)
{
	struct cpu_usage *usage = NEW(struct cpu_usage);

	usage->observer = (struct observer){
		.cpu_span = on_cpu_span,
		.slice = on_slice,
		.span = on_span,
		.irq = on_irq,
	};
	usage->model = model;
	model_observe(model, &usage->observer);
	return usage;
}

void cpu_usage_free(struct cpu_usage *usage)
{
	map_free(&usage->stays);
	map_free(&usage->irqs);
	vec_free(&usage->last_stays);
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

static void add_stay(struct cpu_row *row, const struct cpu_stay *stay, bool whole)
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
	const struct cpu_counts *place = vec_slot(&usage->places, row->cpu);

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

	map_each(const struct cpu_stay, stay, &usage->stays)
		if (numbers.at[stay->cpu])
			add_stay(&result.cpus.at[numbers.at[stay->cpu] - 1], stay, result.whole);
	map_each(const struct irq_share, irq, &usage->irqs) {
		if (!numbers.at[irq->cpu])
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
