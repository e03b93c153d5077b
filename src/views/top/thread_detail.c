#include "views/top/thread_detail.h"

#include "analysis/evidence.h"

struct thread_monitor {
	struct observer observer;
	struct model *model;
	u32 tid;
	u64_vec ran_ns; /* by CPU */
	struct evidence *evidence;
};

static void on_span(struct observer *observer, struct thread *thread,
		    const struct thread_span *span)
{
	struct thread_monitor *monitor = container_of(observer, struct thread_monitor, observer);

	if (thread->tid == monitor->tid && span->state == STATE_RUNNING && span->cpu != CPU_NONE)
		*vec_slot(&monitor->ran_ns, span->cpu) += span->end_ns - span->start_ns;
}

struct thread_monitor *thread_monitor_new(struct model *model, u32 tid)
{
	struct thread_monitor *monitor = NEW(struct thread_monitor);

	*monitor = (struct thread_monitor){
		.observer = { .span = on_span },
		.model = model,
		.tid = tid,
		.evidence = evidence_new(model, (struct evidence_request){ 1 << 20, 1 })
	};
	model_observe(model, &monitor->observer);
	return monitor;
}

void thread_monitor_free(struct thread_monitor *monitor)
{
	if (!monitor)
		return;
	evidence_free(monitor->evidence);
	vec_free(&monitor->ran_ns);
	free(monitor);
}

static int by_falling_use(const void *left, const void *right)
{
	const struct cpu_use *a = left, *b = right;

	return COMPARE(b->time_ns, a->time_ns) ?: COMPARE(a->cpu, b->cpu);
}

static void add_cpus(const struct thread_monitor *monitor, const struct thread *thread,
		     struct thread_detail *detail)
{
	u64 open_ns = model_thread_totals(monitor->model, thread).state_ns[STATE_RUNNING] -
		      thread->totals.state_ns[STATE_RUNNING];

	for (size_t cpu = 0; cpu < monitor->model->cpus.len; cpu++) {
		u64 time_ns = (cpu < monitor->ran_ns.len ? monitor->ran_ns.at[cpu] : 0) +
			      (cpu == thread->cpu ? open_ns : 0);

		if (time_ns)
			vec_push(&detail->cpus, (struct cpu_use){ (u16)cpu, time_ns });
	}
	vec_sort(&detail->cpus, by_falling_use);
}

static void add_cpu_owners(const struct thread_monitor *monitor, const struct thread *thread,
			   struct thread_detail *detail)
{
	AUTO_BREAKDOWN struct breakdown cpu_owners = { 0 };
	struct wait wait;

	evidence_settle(monitor->evidence);
	breakdown_merge(&cpu_owners, blame_waited_behind(monitor->evidence->blame, thread));
	if (model_open_wait(monitor->model, thread, &wait))
		blame_wait(monitor->evidence->blame, thread, &wait, &cpu_owners);
	detail->waited_behind = breakdown_by_stem(&cpu_owners);
}

static void add_reasons(const struct thread_monitor *monitor, const struct thread *thread,
			struct thread_detail *detail)
{
	struct block block;

	blocks_add_objects(monitor->evidence->blocks, thread, &detail->waited_for);
	if (!model_open_block(monitor->model, thread, &block))
		return;
	vec_each(entry, &detail->waited_for)
		if (entry->object == block.object && entry->reason == block.reason) {
			entry->time_ns += block.end_ns - block.start_ns;
			return;
		}
	vec_push(&detail->waited_for,
		 (struct waited_for){ block.object, .reason = block.reason,
				      .time_ns = block.end_ns - block.start_ns });
}

static void add_estimates(const struct thread_monitor *monitor, const struct thread *thread,
			  struct thread_detail *detail)
{
	struct totals totals = model_thread_totals(monitor->model, thread);
	const u64 *sampled_ns = thread->estimates->reason_ns;
	double all_ns = 0;

	for (int reason = 0; reason < REASON_COUNT; reason++)
		all_ns += (double)sampled_ns[reason];
	for (int reason = 0; reason < REASON_COUNT && all_ns > 0; reason++) {
		double ns =
			(double)sampled_ns[reason] / all_ns * (double)totals_blocked_ns(&totals);

		if (ns >= 1)
			vec_push(&detail->waited_for,
				 (struct waited_for){ .reason = (u8)reason, .time_ns = (u64)ns });
	}
	detail->blocked_is_estimate = true;
}

struct thread_detail thread_monitor_read(const struct thread_monitor *monitor)
{
	const struct thread *thread = model_find(monitor->model, monitor->tid);
	struct thread_detail detail = { monitor->model, model_window_ns(monitor->model),
					monitor->model->lost_events,
					monitor->model->info->features };
	AUTO_BREAKDOWN struct breakdown wakers = { 0 };

	if (!thread)
		return detail;
	if (detail.features & FEATURE_SWITCHES)
		add_cpus(monitor, thread, &detail);
	if (detail.features & (FEATURE_CPU_OWNERS | FEATURE_ALL_TASKS))
		add_cpu_owners(monitor, thread, &detail);
	if (detail.features & FEATURE_REASONS)
		add_reasons(monitor, thread, &detail);
	else if (thread->estimates)
		add_estimates(monitor, thread, &detail);
	waited_for_sort(&detail.waited_for);
	blocks_add_wakers(monitor->evidence->blocks, thread, &wakers);

	AUTO_BREAKDOWN struct breakdown untagged = breakdown_untagged(&wakers);

	detail.woken_by = breakdown_by_stem(&untagged);
	return detail;
}

void thread_detail_free(struct thread_detail *detail)
{
	vec_free(&detail->cpus);
	breakdown_free(&detail->waited_behind);
	waited_for_free(&detail->waited_for);
	breakdown_free(&detail->woken_by);
	*detail = (struct thread_detail){ 0 };
}
