#include "analysis/closeup.h"

#include "analysis/blame.h"

struct lens {
	struct observer observer;
	struct model *model;
	u32 tid;
	u64_vec ran_ns; /* by CPU */
	struct blame *blame;
	struct causes *causes;
};

static void on_span(struct observer *observer, struct thread *thread,
		    const struct thread_span *span)
{
	struct lens *lens = container_of(observer, struct lens, observer);

	if (thread->tid == lens->tid && span->state == STATE_RUNNING && span->cpu != CPU_NONE)
		*vec_slot(&lens->ran_ns, span->cpu) += span->end_ns - span->start_ns;
}

struct lens *lens_new(struct model *model, u32 tid)
{
	struct lens *lens = NEW(struct lens);

	*lens = (struct lens){ .observer = { .span = on_span },
			       .model = model,
			       .tid = tid,
			       .blame = blame_new(model),
			       .causes = causes_new(model) };
	model_observe(model, &lens->observer);
	return lens;
}

void lens_free(struct lens *lens)
{
	if (!lens)
		return;
	blame_free(lens->blame);
	causes_free(lens->causes);
	vec_free(&lens->ran_ns);
	free(lens);
}

static int by_falling_use(const void *left, const void *right)
{
	const struct cpu_use *a = left, *b = right;

	return COMPARE(b->time_ns, a->time_ns) ?: COMPARE(a->cpu, b->cpu);
}

static void add_cpus(const struct lens *lens, const struct thread *thread, struct closeup *closeup)
{
	u64 open_ns = model_thread_totals(lens->model, thread).state_ns[STATE_RUNNING] -
		      thread->totals.state_ns[STATE_RUNNING];

	for (size_t cpu = 0; cpu < lens->model->cpus.len; cpu++) {
		u64 time_ns = (cpu < lens->ran_ns.len ? lens->ran_ns.at[cpu] : 0) +
			      (cpu == thread->cpu ? open_ns : 0);

		if (time_ns)
			vec_push(&closeup->cpus, (struct cpu_use){ (u16)cpu, time_ns });
	}
	vec_sort(&closeup->cpus, by_falling_use);
}

static void add_rivals(const struct lens *lens, const struct thread *thread,
		       struct closeup *closeup)
{
	AUTO_TALLY struct tally rivals = { 0 };
	struct wait wait;

	tally_merge(&rivals, blame_waited_behind(lens->blame, thread));
	if (blame_open_wait(lens->blame, thread, &wait))
		blame_wait(lens->blame, thread, &wait, &rivals);
	closeup->waited_behind = tally_by_stem(&rivals);
}

static void add_reasons(const struct lens *lens, const struct thread *thread,
			struct closeup *closeup)
{
	struct block block;

	vec_each(reason, causes_blocked_on(lens->causes, thread))
		blocked_on_add(&closeup->blocked_on, reason);
	if (causes_open_block(lens->causes, thread, &block))
		blocked_on_add(&closeup->blocked_on,
			       &(struct blocked_on){ block.reason, block.end_ns - block.start_ns });
}

static void add_estimates(const struct lens *lens, const struct thread *thread,
			  struct closeup *closeup)
{
	struct totals totals = model_thread_totals(lens->model, thread);
	const u64 *sampled_ns = thread->estimates->reason_ns;
	double all_ns = 0;

	for (int reason = 0; reason < REASON_COUNT; reason++)
		all_ns += (double)sampled_ns[reason];
	for (int reason = 0; reason < REASON_COUNT && all_ns > 0; reason++) {
		double ns =
			(double)sampled_ns[reason] / all_ns * (double)totals_blocked_ns(&totals);

		blocked_on_add(&closeup->blocked_on, &(struct blocked_on){ (u8)reason, (u64)ns });
	}
	closeup->blocked_is_estimate = true;
}

struct closeup lens_closeup(const struct lens *lens)
{
	const struct thread *thread = model_find(lens->model, lens->tid);
	struct closeup closeup = { lens->model, model_window_ns(lens->model),
				   lens->model->lost_events, lens->model->info->sees };
	AUTO_TALLY struct tally wakers = { 0 };

	if (!thread)
		return closeup;
	if (closeup.sees & SEES_SWITCHES)
		add_cpus(lens, thread, &closeup);
	if (closeup.sees & (SEES_RIVALS | SEES_ALL_TASKS))
		add_rivals(lens, thread, &closeup);
	if (closeup.sees & SEES_REASONS)
		add_reasons(lens, thread, &closeup);
	else if (thread->estimates)
		add_estimates(lens, thread, &closeup);
	blocked_on_sort(&closeup.blocked_on);
	causes_add_wakers(lens->causes, thread, &wakers);

	AUTO_TALLY struct tally untagged = tally_untagged(&wakers);

	closeup.woken_by = tally_by_stem(&untagged);
	return closeup;
}

void closeup_free(struct closeup *closeup)
{
	vec_free(&closeup->cpus);
	tally_free(&closeup->waited_behind);
	vec_free(&closeup->blocked_on);
	tally_free(&closeup->woken_by);
	*closeup = (struct closeup){ 0 };
}
