/* What stands out in running time, and in event loops that stop serving events. */
#include "analysis/diagnosis/finders.h"

/* A thread must be busy for this long to be called CPU-bound. */
#define BUSY_NS (200 * NS_PER_MS)

static u64 running_ns(const struct summary_row *row)
{
	return row->totals.state_ns[STATE_RUNNING];
}

static void add_samples(const struct diagnosis *diagnosis, struct finding *finding,
			const struct thread *thread, struct window part)
{
	if (diagnosis->evidence->samples)
		sample_set_add(&finding->samples, diagnosis->evidence->samples, thread,
			       part.from_ns, part.to_ns);
}

static struct finding own_doing(const struct diagnosis *diagnosis, enum finding_kind kind,
				struct victim victim, u8 tag)
{
	struct finding finding = finding_new(kind);

	finding_add_victim(diagnosis, &finding, victim);
	finding.whole_ns = diagnosis->rows.at[victim.thread->index]->wall_ns;
	finding.root.owner = owner_of_thread(victim.thread);
	finding.root.owner.tag = tag;
	return finding;
}

/* Its running is then part of a story that is already told. */
static bool is_explained(const struct diagnosis *diagnosis, const struct thread *thread)
{
	vec_each(finding, &diagnosis->findings) {
		const struct owner *culprit = finding_culprit(finding);

		if (finding->kind >= FINDING_PREEMPTED && culprit && culprit->tid == thread->tid)
			return true;
		if (finding->kind >= FINDING_GIL && finding->kind <= FINDING_SAFEPOINT &&
		    finding->victims.at[0].thread->pid == thread->pid)
			return true;
		if (finding->kind == FINDING_MEMORY_PRESSURE && finding_has_victim(finding, thread))
			return true;
	}
	return false;
}

/* A loop that mostly handles events in a moment, and now and then keeps them all waiting. */
static void find_long_bursts(struct diagnosis *diagnosis, const struct summary_row *row)
{
	const struct bursts *bursts = &blocks_of(diagnosis->evidence->blocks, row->thread)->bursts;

	if (bursts->long_count < 2 || bursts->count < 5 * bursts->long_count ||
	    bursts->long_ns < row->wall_ns / 20 || is_explained(diagnosis, row->thread))
		return;

	struct finding finding =
		own_doing(diagnosis, FINDING_LONG_BURSTS,
			  (struct victim){ row->thread, bursts->long_ns }, STATE_RUNNING);

	finding.what.count = bursts->long_count;
	vec_each(burst, &bursts->long_ones) {
		finding.what.longest_ns =
			max_u64(finding.what.longest_ns, burst->to_ns - burst->from_ns);
		add_samples(diagnosis, &finding, row->thread, *burst);
	}
	diagnosis_settle(diagnosis, &finding, true);
}

/* An event loop waits in epoll. While it sleeps anywhere else, it serves nobody. */
static void find_blocked_loop(struct diagnosis *diagnosis, const struct summary_row *row)
{
	const struct thread_blocks *blocks = blocks_of(diagnosis->evidence->blocks, row->thread);
	const struct block_total *sleeps = NULL;
	u64 polled_ns = 0;

	vec_each(total, &blocks->totals) {
		if (total->shape.reason == REASON_POLL &&
		    blocks_kind(diagnosis->evidence->blocks, row->thread, total) == BLOCK_IDLE &&
		    total->shape.object)
			polled_ns += total->time_ns;
		if (total->shape.reason == REASON_TIMED_SLEEP && !total->shape.timed_futex &&
		    total->shape.end == END_TIMER)
			sleeps = total;
	}
	if (!sleeps || sleeps->count < 2 || sleeps->time_ns < sleeps->count * NOTABLE_NS ||
	    min_u64(sleeps->time_ns, polled_ns) < row->wall_ns / 10 ||
	    is_explained(diagnosis, row->thread))
		return;

	struct finding finding = own_doing(diagnosis, FINDING_BLOCKED_LOOP,
					   (struct victim){ row->thread, sleeps->time_ns },
					   tag_of_activity(STATE_SLEEP, REASON_TIMED_SLEEP));

	finding.what.count = sleeps->count;
	finding.what.longest_ns = sleeps->longest.to_ns - sleeps->longest.from_ns;
	finding.root_stack = sleeps->stack;
	diagnosis_settle(diagnosis, &finding, true);
}

static bool is_saturated(const struct summary_row *row, u64 window_ns)
{
	u64 wanted_ns = running_ns(row) + totals_runnable_ns(&row->totals);

	return running_ns(row) >= max_u64(BUSY_NS, window_ns / 5) &&
	       running_ns(row) > row->wall_ns / 2 && wanted_ns >= row->wall_ns / 10 * 8;
}

static void count_collector_samples(const struct model *model, struct finding *finding)
{
	map_each(const u64, count, &finding->samples.stacks) {
		const char *frames = model_text(model, TEXT_STACK, *(const u64 *)map_key(count));

		if (frames && (strstr(frames, "runtime.gc") || strstr(frames, "runtime.bgsweep")))
			finding->collector_samples += *count;
	}
	if (finding->samples.count < SAMPLES_FOR_A_SHARE ||
	    finding->collector_samples < finding->samples.count / 5)
		finding->collector_samples = 0;
}

/* Go moves its work from thread to thread, so there the process is what can be saturated. */
static void find_cpu_bound(struct diagnosis *diagnosis)
{
	u64 window_ns = diagnosis->threads->window_ns;
	AUTO_MAP struct map processes = { 0 };

	vec_each(row, &diagnosis->threads->rows) {
		const struct thread *thread = row->thread;

		if (!(is_saturated(row, window_ns) || runtime_is(diagnosis->model, thread, "go")) ||
		    is_explained(diagnosis, thread))
			continue;

		struct finding *finding = map_slot(
			&processes, thread->pid ? thread->pid : thread->tid, sizeof(*finding));

		if (!finding->victims.len)
			*finding = own_doing(diagnosis, FINDING_CPU_BOUND,
					     (struct victim){ thread, running_ns(row) },
					     STATE_RUNNING);
		else
			finding_add_victim(diagnosis, finding,
					   (struct victim){ thread, running_ns(row) });
		add_samples(diagnosis, finding, thread, diagnosis->model->window);
	}
	map_each(struct finding, finding, &processes) {
		bool pooled = finding->victims.len &&
			      runtime_is(diagnosis->model, finding->victims.at[0].thread, "go");

		if (pooled)
			count_collector_samples(diagnosis->model, finding);
		diagnosis_settle(diagnosis, finding,
				 finding->victims.len &&
					 (!pooled || finding->time_ns >=
							     max_u64(BUSY_NS, window_ns / 10 * 8)));
	}
}

static void find_interrupts(struct diagnosis *diagnosis)
{
	struct finding finding = finding_new(FINDING_INTERRUPTS);
	AUTO_BREAKDOWN struct breakdown handlers = { 0 };

	vec_each(row, &diagnosis->threads->rows) {
		if (row->irq_ns == UNKNOWN_NS || row->irq_ns <= running_ns(row) / 10)
			continue;
		finding_add_victim(diagnosis, &finding,
				   (struct victim){ row->thread, row->irq_ns });
		if (diagnosis->evidence)
			breakdown_merge(&handlers, blame_interrupted_by(diagnosis->evidence->blame,
									row->thread));
	}
	finding.holder = suspect_of(&handlers, handlers.total_ns);
	diagnosis_settle(diagnosis, &finding,
			 finding.time_ns >=
				 max_u64(NOTABLE_NS, diagnosis->threads->window_ns / 20));
}

/* Steal is known per CPU. It is these threads' problem as far as they were not charged for their
 * time. */
static void find_steal(struct diagnosis *diagnosis)
{
	struct cpu_load load = summary_machine_load(diagnosis->threads);
	struct finding finding = finding_new(FINDING_STEAL);

	finding.busy_ns = load.steal_ns;
	finding.capacity_ns = load.busy_ns + load.steal_ns;
	vec_each(row, &diagnosis->threads->rows)
		finding_add_victim(
			diagnosis, &finding,
			(struct victim){ row->thread, row->steal_ns != UNKNOWN_NS
							      ? row->steal_ns
							      : sub_or_zero(running_ns(row),
									    row->kernel_cpu_ns) });
	diagnosis_settle(diagnosis, &finding,
			 load.steal_ns >= max_u64(3 * NOTABLE_NS, finding.capacity_ns / 20) &&
				 finding.time_ns >= max_u64(NOTABLE_NS, finding.whole_ns / 20));
}

/* A thread that a wakeup places on an idle CPU is not harmed by that, so only busy ones count. */
static void find_migrations(struct diagnosis *diagnosis)
{
	const struct summary_row *most = diagnosis->threads->rows.at;

	vec_each(row, &diagnosis->threads->rows)
		most = row->totals.migrations > most->totals.migrations ? row : most;

	u64 moves = most->totals.migrations;
	struct finding finding = finding_new(FINDING_MIGRATIONS);

	if (moves < max_u64(100, most->totals.slices / 5) ||
	    moves < most->wall_ns / (10 * NS_PER_MS) || running_ns(most) < most->wall_ns / 2)
		return;
	vec_push(&finding.victims, (struct victim){ most->thread });
	finding.what.count = moves;
	finding.whole_ns = most->wall_ns;
	diagnosis_settle(diagnosis, &finding, true);
}

void find_in_running(struct diagnosis *diagnosis)
{
	find_interrupts(diagnosis);
	find_steal(diagnosis);
	find_migrations(diagnosis);
	if (!diagnosis->evidence)
		return;
	vec_each(row, &diagnosis->threads->rows) {
		if (runtime_is(diagnosis->model, row->thread, "go"))
			continue;
		find_long_bursts(diagnosis, row);
		find_blocked_loop(diagnosis, row);
	}
	find_cpu_bound(diagnosis);
}
