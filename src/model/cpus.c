/* Each CPU's chain of switches: who held it, and how sure that is. */
#include "model/private.h"

struct cpu *cpus_grow(struct model *model, u16 number)
{
	while (model->cpus.len <= number)
		vec_push(&model->cpus,
			 (struct cpu){ .tid = TID_NONE, .since_ns = model->origin_ns });
	return &model->cpus.at[number];
}

static enum cpu_certainty certainty_of(const struct model *model, const struct cpu *cpu, u32 tid,
				       const struct thread *thread)
{
	/* Its holder has since been seen elsewhere, and left at a time that nobody knows. */
	if (cpu->traced && thread && thread->traced &&
	    !(model->private->features & FEATURE_REPAIRS) &&
	    (const_private_of(thread)->clock.state != STATE_RUNNING ||
	     thread->cpu != cpu - model->cpus.at))
		return CPU_UNKNOWN;
	if (cpu->traced)
		return cpu->tid == tid ? CPU_CERTAIN : CPU_UNKNOWN;
	if (cpu->lost_until_ns > cpu->since_ns)
		return CPU_UNKNOWN;
	if (!(model->private->features & FEATURE_ALL_TASKS))
		return thread && thread->traced ? CPU_UNKNOWN : CPU_UNTRACED;
	/* The thread's own time was not seen to be running, so the CPU's cannot be. */
	if (thread && thread->traced &&
	    (const_private_of(thread)->clock.state != STATE_RUNNING ||
	     thread->cpu != cpu - model->cpus.at))
		return CPU_UNKNOWN;
	/* A live source watched every CPU from the start, so the first to leave was there all
	 * along. */
	if (model->info->start_ns && cpu->since_ns <= model->origin_ns && tid != TID_NONE)
		return CPU_CERTAIN;
	return CPU_UNKNOWN;
}

void cpus_deliver(struct model *model, u16 number, u64 time_ns, u32 tid, struct thread *thread)
{
	const struct cpu *cpu = &model->cpus.at[number];
	struct cpu_span span = {
		.start_ns = window_clamp(&model->window, cpu->since_ns),
		.end_ns = window_clamp(&model->window, time_ns),
		.cpu = number,
		.tid = tid,
		.thread = thread,
		.certainty = certainty_of(model, cpu, tid, thread),
	};

	if (span.certainty == CPU_UNKNOWN) {
		span.tid = TID_NONE;
		span.thread = NULL;
	}
	if (span.end_ns > span.start_ns)
		NOTIFY(model, cpu_span, &span);
}

void cpus_lose(struct model *model, u16 number, u64 time_ns, u64 until_ns)
{
	struct cpu *cpu = &model->cpus.at[number];

	irqs_lose(model, number);
	cpus_vacate(model, number, time_ns, cpu->traced ? cpu->tid : TID_NONE,
		    cpu->traced ? cpu->thread : NULL);
	cpus_occupy(model, number, TID_NONE, NULL);
	cpu->lost_until_ns = max_u64(max_u64(cpu->lost_until_ns, until_ns), cpu->since_ns + 1);
}
