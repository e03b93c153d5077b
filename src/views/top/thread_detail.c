#include "views/top/thread_detail.h"

#include "analysis/blame.h"

struct thread_monitor {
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
	struct thread_monitor *thread_monitor =
		container_of(observer, struct thread_monitor, observer);

	if (thread->tid == thread_monitor->tid && span->state == STATE_RUNNING &&
	    span->cpu != CPU_NONE)
		*vec_slot(&thread_monitor->ran_ns, span->cpu) += span->end_ns - span->start_ns;
}

struct thread_monitor *thread_monitor_new(struct model *model, u32 tid)
{
	struct thread_monitor *thread_monitor = NEW(struct thread_monitor);

	*thread_monitor = (struct thread_monitor){ .observer = { .span = on_span },
						   .model = model,
						   .tid = tid,
						   .blame = blame_new(model),
						   .causes = causes_new(model) };
	model_observe(model, &thread_monitor->observer);
	return thread_monitor;
}

void thread_monitor_free(struct thread_monitor *thread_monitor)
{
	if (!thread_monitor)
		return;
	blame_free(thread_monitor->blame);
	causes_free(thread_monitor->causes);
	vec_free(&thread_monitor->ran_ns);
	free(thread_monitor);
}

static int by_falling_use(const void *left, const void *right)
{
	const struct cpu_use *a = left, *b = right;

	return COMPARE(b->time_ns, a->time_ns) ?: COMPARE(a->cpu, b->cpu);
}

static void add_cpus(const struct thread_monitor *thread_monitor, const struct thread *thread,
		     struct thread_detail *thread_detail)
{
	u64 open_ns = model_thread_totals(thread_monitor->model, thread).state_ns[STATE_RUNNING] -
		      thread->totals.state_ns[STATE_RUNNING];

	for (size_t cpu = 0; cpu < thread_monitor->model->cpus.len; cpu++) {
		u64 time_ns =
			(cpu < thread_monitor->ran_ns.len ? thread_monitor->ran_ns.at[cpu] : 0) +
			(cpu == thread->cpu ? open_ns : 0);

		if (time_ns)
			vec_push(&thread_detail->cpus, (struct cpu_use){ (u16)cpu, time_ns });
	}
	vec_sort(&thread_detail->cpus, by_falling_use);
}

static void add_cpu_owners(const struct thread_monitor *thread_monitor, const struct thread *thread,
			   struct thread_detail *thread_detail)
{
	AUTO_BREAKDOWN struct breakdown cpu_owners = { 0 };
	struct wait wait;

	breakdown_merge(&cpu_owners, blame_waited_behind(thread_monitor->blame, thread));
	if (blame_open_wait(thread_monitor->blame, thread, &wait))
		blame_wait(thread_monitor->blame, thread, &wait, &cpu_owners);
	thread_detail->waited_behind = breakdown_by_stem(&cpu_owners);
}

static void add_reasons(const struct thread_monitor *thread_monitor, const struct thread *thread,
			struct thread_detail *thread_detail)
{
	struct block block;

	vec_each(reason, causes_blocked_on(thread_monitor->causes, thread))
		blocked_on_add(&thread_detail->blocked_on, reason);
	if (causes_open_block(thread_monitor->causes, thread, &block))
		blocked_on_add(&thread_detail->blocked_on,
			       &(struct blocked_on){ block.reason, block.end_ns - block.start_ns });
}

static void add_estimates(const struct thread_monitor *thread_monitor, const struct thread *thread,
			  struct thread_detail *thread_detail)
{
	struct totals totals = model_thread_totals(thread_monitor->model, thread);
	const u64 *sampled_ns = thread->estimates->reason_ns;
	double all_ns = 0;

	for (int reason = 0; reason < REASON_COUNT; reason++)
		all_ns += (double)sampled_ns[reason];
	for (int reason = 0; reason < REASON_COUNT && all_ns > 0; reason++) {
		double ns =
			(double)sampled_ns[reason] / all_ns * (double)totals_blocked_ns(&totals);

		blocked_on_add(&thread_detail->blocked_on,
			       &(struct blocked_on){ (u8)reason, (u64)ns });
	}
	thread_detail->blocked_is_estimate = true;
}

struct thread_detail thread_monitor_thread_detail(const struct thread_monitor *thread_monitor)
{
	const struct thread *thread = model_find(thread_monitor->model, thread_monitor->tid);
	struct thread_detail thread_detail = { thread_monitor->model,
					       model_window_ns(thread_monitor->model),
					       thread_monitor->model->lost_events,
					       thread_monitor->model->info->features };
	AUTO_BREAKDOWN struct breakdown wakers = { 0 };

	if (!thread)
		return thread_detail;
	if (thread_detail.features & FEATURE_SWITCHES)
		add_cpus(thread_monitor, thread, &thread_detail);
	if (thread_detail.features & (FEATURE_CPU_OWNERS | FEATURE_ALL_TASKS))
		add_cpu_owners(thread_monitor, thread, &thread_detail);
	if (thread_detail.features & FEATURE_REASONS)
		add_reasons(thread_monitor, thread, &thread_detail);
	else if (thread->estimates)
		add_estimates(thread_monitor, thread, &thread_detail);
	blocked_on_sort(&thread_detail.blocked_on);
	causes_add_wakers(thread_monitor->causes, thread, &wakers);

	AUTO_BREAKDOWN struct breakdown untagged = breakdown_untagged(&wakers);

	thread_detail.woken_by = breakdown_by_stem(&untagged);
	return thread_detail;
}

void thread_detail_free(struct thread_detail *thread_detail)
{
	vec_free(&thread_detail->cpus);
	breakdown_free(&thread_detail->waited_behind);
	vec_free(&thread_detail->blocked_on);
	breakdown_free(&thread_detail->woken_by);
	*thread_detail = (struct thread_detail){ 0 };
}
