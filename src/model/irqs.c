/* Pairs the entries and exits of interrupt handlers. One whose exit is lost has no known length. */
#include "model/private.h"

/* The kernel ends a run of softirqs after a few milliseconds. */
#define LONGEST_IRQ_NS (10 * NS_PER_MS)

static struct handlers *handlers_of(const struct model *model, u16 cpu)
{
	return cpu < model->private->handlers.len ? &model->private->handlers.at[cpu] : NULL;
}

static struct thread *running_on(const struct model *model, u16 cpu)
{
	struct thread *thread = cpu < model->cpus.len ? model->cpus.at[cpu].thread : NULL;

	return thread && thread->traced && private_of(thread)->clock.state == STATE_RUNNING &&
			       thread->cpu == cpu
		       ? thread
		       : NULL;
}

static bool describe(const struct model *model, u16 cpu, u64 time_ns, struct irq *irq)
{
	const struct handlers *open = handlers_of(model, cpu);

	if (!open || !(open->hard || open->soft))
		return false;
	*irq = (struct irq){ .start_ns = window_clamp(&model->window, open->since_ns),
			     .end_ns =
				     window_clamp(&model->window, max_u64(time_ns, open->since_ns)),
			     .thread = running_on(model, cpu),
			     .cpu = cpu,
			     .number = (u16)((open->hard ? open->hard : open->soft) - 1),
			     .soft = !open->hard };
	return true;
}

bool model_open_irq(const struct model *model, u16 cpu, struct irq *irq)
{
	return describe(model, cpu, model->now_ns, irq);
}

/* Delivers the innermost handler's time since the last event. */
static void end_part(struct model *model, u16 cpu, u64 time_ns, bool last)
{
	struct handlers *open = handlers_of(model, cpu);
	struct irq irq;

	if (describe(model, cpu, time_ns, &irq) &&
	    (irq.end_ns > irq.start_ns || (last && window_holds(&model->window, time_ns)))) {
		irq.last = last;
		if (irq.thread) {
			irq.thread->irq_ns += irq.end_ns - irq.start_ns;
			private_of(irq.thread)->slice_irq_ns += irq.end_ns - irq.start_ns;
		}
		NOTIFY(model, irq, &irq);
	}
	open->since_ns = max_u64(open->since_ns, time_ns);
}

void irqs_apply(struct model *model, const struct event *event)
{
	if (!cpus_get(model, event->cpu))
		return;

	struct handlers *open = vec_slot(&model->private->handlers, event->cpu);
	bool soft = event->flags & EVF_SOFT, leaves = event->flags & EVF_EXIT;
	u32 *handler = soft ? &open->soft : &open->hard;

	/* Nothing nests in a hardware interrupt, and no softirq in another. */
	if (soft || !leaves)
		open->hard = 0;
	if (!leaves)
		*handler = 0;
	if (!leaves || *handler)
		end_part(model, event->cpu, event->time_ns, leaves);
	*handler = leaves ? 0 : event->irq.number + 1U;
}

void irqs_switch(struct model *model, const struct event *event, struct thread *prev,
		 struct thread *next)
{
	struct handlers *open = handlers_of(model, event->cpu);

	if (!open)
		return;
	/* With PREEMPT_RT a softirq can be preempted or wait for a lock, but it never sleeps. */
	open->hard = 0;
	if (!state_is_runnable(event->sw.state) && event->sw.state != STATE_UNINTERRUPTIBLE)
		open->soft = 0;
	end_part(model, event->cpu, event->time_ns, false);
	if (prev)
		private_of(prev)->softirq = open->soft;
	open->soft = next ? private_of(next)->softirq : 0;
	if (next)
		private_of(next)->softirq = 0;
}

void irqs_lose(struct model *model, u16 cpu)
{
	struct handlers *open = handlers_of(model, cpu);

	if (open)
		open->hard = open->soft = 0;
}

void irqs_close_all(struct model *model)
{
	/* A handler that has been open for longer has lost its exit. */
	for (size_t cpu = 0; cpu < model->private->handlers.len; cpu++)
		if (model->now_ns - model->private->handlers.at[cpu].since_ns < LONGEST_IRQ_NS)
			end_part(model, (u16)cpu, model->now_ns, false);
}
