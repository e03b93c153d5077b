/*
 * Each CPU has a short log of who held it, which a wait reads when it ends. Before old entries are
 * dropped, or when a waiter moves to another queue, the waiter's part so far is settled: copied to
 * a breakdown of its own.
 */
#include "analysis/blame.h"

#include <string.h>

enum { LOG_LIMIT = 1024, MAX_NESTING = 4 };

/* Tags in the log. Who was interrupted is known only once that task leaves the CPU. */
enum { TAG_UNRESOLVED = 1, TAG_CERTAINLY_IDLE = 2 };

struct turn {
	u64 start_ns;
	u64 end_ns;
	struct owner owner;
};

struct cpu_log {
	VEC(struct turn) turns;
	u64 until_ns;
	struct owner handlers[MAX_NESTING];
	u32 nesting;
	bool settled_unresolved;
};

struct waiter {
	struct breakdown behind;
	struct breakdown interrupts;
	struct breakdown settled; /* in order of time; it covers up to `settled_ns` */
	u64 settled_ns;
	struct wait wait; /* the spans so far of a wait that is being delivered */
	bool moved;
	bool listed;
};

struct blame {
	struct observer observer;
	struct model *model;
	VEC(struct cpu_log) logs;
	VEC(struct waiter) waiters; /* by thread index */
	u32_vec listed;		    /* the indexes of threads that may be waiting */
	wait_callback *waited;
	void *context;
};

static const struct waiter *waiter_of(const struct blame *blame, const struct thread *thread)
{
	static const struct waiter none;

	return thread->index < blame->waiters.len ? &blame->waiters.at[thread->index] : &none;
}

static const struct cpu_log *log_of(const struct blame *blame, u16 cpu)
{
	static const struct cpu_log none;

	return cpu < blame->logs.len ? &blame->logs.at[cpu] : &none;
}

/* The first turn that ends after `time_ns`. */
static size_t log_seek(const struct cpu_log *log, u64 time_ns)
{
	size_t low = 0, high = log->turns.len;

	/* Nearly every wait is within the last turn. */
	if (high > 1 && log->turns.at[high - 2].end_ns <= time_ns)
		low = high - 1;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (log->turns.at[middle].end_ns > time_ns)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static u64 overlap_ns(const struct turn *turn, u64 from_ns, u64 to_ns)
{
	return sub_or_zero(min_u64(turn->end_ns, to_ns), max_u64(turn->start_ns, from_ns));
}

/* Who has held `number` since its last span, as far as a thread waiting there can be told. */
static struct owner present_holder(const struct blame *blame, u16 number, u64 waiting_since_ns)
{
	const struct model *model = blame->model;
	const struct cpu *cpu = number < model->cpus.len ? &model->cpus.at[number] : NULL;

	if (cpu &&
	    (cpu->traced || ((model->info->features & FEATURE_CPU_OWNERS) &&
			     cpu->since_ns >= max_u64(waiting_since_ns, cpu->lost_until_ns))))
		return owner_of_task(cpu->tid, cpu->thread);
	return owner_of_kind(OWNER_UNKNOWN, 0);
}

static void charge(struct breakdown *breakdown, const struct thread *thread, struct owner owner,
		   u64 ns)
{
	if (owner.kind == OWNER_THREAD && owner.tid == thread->tid)
		owner = owner_of_kind(OWNER_UNKNOWN, 0);
	if (owner.tag != TAG_UNRESOLVED)
		owner.tag = 0;
	if (ns)
		breakdown_add(breakdown, &owner, ns, 1);
}

/* `present` stands in for the holder whose span has not come; NULL leaves it unresolved. */
static void read_log(const struct cpu_log *log, const struct thread *thread, struct window part,
		     const struct owner *present, struct breakdown *into)
{
	u64 left_ns = sub_or_zero(part.to_ns, part.from_ns);

	for (size_t i = log_seek(log, part.from_ns);
	     i < log->turns.len && log->turns.at[i].start_ns < part.to_ns; i++) {
		const struct turn *turn = &log->turns.at[i];
		u64 ns = overlap_ns(turn, part.from_ns, part.to_ns);

		charge(into, thread,
		       turn->owner.tag == TAG_UNRESOLVED && present ? *present : turn->owner, ns);
		left_ns -= ns;
	}
	if (!left_ns)
		return;

	u64 open_ns = present ? min_u64(left_ns, sub_or_zero(part.to_ns, log->until_ns)) : 0;

	if (open_ns)
		charge(into, thread, log->nesting ? log->handlers[log->nesting - 1] : *present,
		       open_ns);
	charge(into, thread, owner_of_kind(OWNER_UNKNOWN, 0), left_ns - open_ns);
}

/* A wakeup that overtook the switch-out counts too: blame_wait drops what proves too much. */
static u64 waiting_since(const struct blame *blame, const struct thread *thread)
{
	const struct thread_clock *clock = &thread->clock;

	if (!thread->traced || thread->ended || clock->state == STATE_RUNNING)
		return NEVER;
	if (state_is_runnable(clock->state))
		return window_clamp(&blame->model->window, clock->since_ns);
	if (!step_has_wakeup(clock))
		return NEVER;
	return window_clamp(&blame->model->window, max_u64(clock->since_ns, clock->woken_ns));
}

static void settle(struct blame *blame, const struct thread *thread, u16 cpu, u64 until_ns,
		   const struct owner *present)
{
	struct waiter *waiter = vec_slot(&blame->waiters, thread->index);
	u64 since_ns = waiting_since(blame, thread);

	if (waiter->settled_ns <= since_ns)
		breakdown_free(&waiter->settled);
	since_ns = max_u64(since_ns, waiter->settled_ns);
	if (since_ns >= until_ns)
		return;
	read_log(log_of(blame, cpu), thread, (struct window){ since_ns, until_ns }, present,
		 &waiter->settled);
	waiter->settled_ns = until_ns;
}

static void drop_older_half(struct blame *blame, u16 cpu)
{
	struct cpu_log *log = &blame->logs.at[cpu];
	size_t half = log->turns.len / 2, kept = 0;

	vec_each(index, &blame->listed) {
		const struct thread *thread = blame->model->threads.at[*index];

		if (!thread || waiting_since(blame, thread) == NEVER) {
			blame->waiters.at[*index].listed = false;
			continue;
		}
		blame->listed.at[kept++] = *index;
		if (thread->queue_cpu == cpu)
			settle(blame, thread, cpu, log->turns.at[half].start_ns, NULL);
	}
	blame->listed.len = kept;
	for (size_t i = 0; i < half; i++)
		log->settled_unresolved |= log->turns.at[i].owner.tag == TAG_UNRESOLVED;
	log->turns.len -= half;
	memmove(log->turns.at, log->turns.at + half, log->turns.len * sizeof(struct turn));
}

static void log_until(struct blame *blame, u16 cpu, u64 until_ns, const struct owner *owner)
{
	struct cpu_log *log = &blame->logs.at[cpu];
	u64 start_ns = max_u64(log->until_ns, blame->model->window.from_ns);

	if (until_ns <= start_ns)
		return;
	if (log->turns.len >= LOG_LIMIT)
		drop_older_half(blame, cpu);
	vec_push(&log->turns, (struct turn){ start_ns, until_ns, *owner });
	log->until_ns = until_ns;
}

static void resolve(struct waiter *waiter, const struct thread *thread, const struct owner *holder)
{
	struct breakdown resolved = { 0 };

	vec_each(item, &waiter->settled)
		charge(&resolved, thread, item->owner.tag == TAG_UNRESOLVED ? *holder : item->owner,
		       item->time_ns);
	breakdown_free(&waiter->settled);
	waiter->settled = resolved;
}

static void resolve_waiters(struct blame *blame, u16 cpu, const struct owner *holder)
{
	vec_each(index, &blame->listed) {
		const struct thread *thread = blame->model->threads.at[*index];

		if (thread && thread->queue_cpu == cpu)
			resolve(&blame->waiters.at[*index], thread, holder);
	}
}

static void on_cpu_span(struct observer *observer, const struct cpu_span *span)
{
	struct blame *blame = container_of(observer, struct blame, observer);
	struct cpu_log *log = vec_slot(&blame->logs, span->cpu);
	bool certain = span->certainty == CPU_CERTAIN;
	struct owner holder = certain || (blame->model->info->features & FEATURE_CPU_OWNERS)
				      ? owner_of_task(span->tid, span->thread)
				      : owner_of_kind(OWNER_UNKNOWN, 0);

	if (certain && holder.kind == OWNER_IDLE)
		holder.tag = TAG_CERTAINLY_IDLE;
	for (size_t i = log->turns.len; i-- && log->turns.at[i].end_ns > span->start_ns;)
		if (log->turns.at[i].owner.tag == TAG_UNRESOLVED)
			log->turns.at[i].owner = holder;
	if (log->settled_unresolved)
		resolve_waiters(blame, span->cpu, &holder);
	log->settled_unresolved = false;
	/* No handler lasts across a switch, so one that seems to has lost its exit. */
	log->nesting = 0;
	log_until(blame, span->cpu, span->end_ns, &holder);
}

static void on_irq(struct blame *blame, const struct event *event)
{
	const struct model *model = blame->model;
	struct cpu_log *log = vec_slot(&blame->logs, event->cpu);
	u64 time_ns = window_clamp(&model->window, event->time_ns);
	struct owner handler = owner_of_kind(event->flags & EVF_SOFT ? OWNER_SOFTIRQ : OWNER_IRQ,
					     event->irq.number);
	struct owner so_far = owner_of_kind(OWNER_UNKNOWN, 0);
	const struct thread *victim =
		event->cpu < model->cpus.len ? model->cpus.at[event->cpu].thread : NULL;

	so_far.tag = TAG_UNRESOLVED;
	if (log->nesting)
		so_far = log->handlers[log->nesting - 1];
	if (log->nesting && time_ns > log->until_ns && victim && victim->traced &&
	    victim->clock.state == STATE_RUNNING && victim->cpu == event->cpu)
		breakdown_add(&vec_slot(&blame->waiters, victim->index)->interrupts, &so_far,
			      time_ns - max_u64(log->until_ns, model->window.from_ns),
			      !!(event->flags & EVF_EXIT));
	log_until(blame, event->cpu, time_ns, &so_far);
	if (event->flags & EVF_EXIT)
		log->nesting -= !!log->nesting;
	else if (log->nesting < MAX_NESTING)
		log->handlers[log->nesting++] = handler;
}

static void on_event(struct observer *observer, const struct event *event)
{
	struct blame *blame = container_of(observer, struct blame, observer);

	if (event->kind == EV_IRQ && event->cpu < MAX_CPUS)
		on_irq(blame, event);
	if (event->kind != EV_WAKEUP && event->kind != EV_BEGIN && event->kind != EV_SWITCH)
		return;

	const struct thread *thread =
		tid_is_thread(event->tid) ? model_find(blame->model, event->tid) : NULL;

	if (!thread || waiter_of(blame, thread)->listed || waiting_since(blame, thread) == NEVER)
		return;
	vec_slot(&blame->waiters, thread->index)->listed = true;
	vec_push(&blame->listed, thread->index);
}

/* The choice of a CPU at a wakeup is no move: all of that wait is for the chosen one. */
static void on_migration(struct observer *observer, struct thread *thread,
			 const struct event *event)
{
	struct blame *blame = container_of(observer, struct blame, observer);
	u64 since_ns = waiting_since(blame, thread);
	bool inferred = !(blame->model->info->features & FEATURE_MIGRATIONS);

	if (since_ns == NEVER || event->migrate.cause == CAUSE_WAKEUP ||
	    (inferred && thread->clock.state != STATE_PREEMPTED))
		return;

	struct owner holder = present_holder(blame, event->migrate.from_cpu, since_ns);

	settle(blame, thread, event->migrate.from_cpu, event->time_ns, &holder);
	resolve(&blame->waiters.at[thread->index], thread, &holder);
	blame->waiters.at[thread->index].moved = true;
}

/*
 * Adds all of `settled` but `excess_ns`, which was throttled. The source gives no position for
 * that: it is taken first from idle time, which nothing else explains, then from the earliest.
 */
static void add_settled(const struct breakdown *settled, u64 excess_ns, const struct owner *present,
			struct breakdown *into)
{
	u64 idle_ns = 0;

	vec_each(item, settled)
		if (item->owner.kind == OWNER_IDLE)
			idle_ns = min_u64(item->time_ns, excess_ns);
	excess_ns -= idle_ns;
	vec_each(item, settled) {
		bool idle = item->owner.kind == OWNER_IDLE;
		u64 dropped_ns = idle ? idle_ns : min_u64(item->time_ns, excess_ns);

		excess_ns -= idle ? 0 : dropped_ns;
		if (item->time_ns > dropped_ns)
			breakdown_add(into,
				      item->owner.tag == TAG_UNRESOLVED ? present : &item->owner,
				      item->time_ns - dropped_ns, item->count);
	}
}

void blame_wait(const struct blame *blame, const struct thread *thread, const struct wait *wait,
		struct breakdown *into)
{
	const struct waiter *waiter = waiter_of(blame, thread);
	struct window part = { wait->start_ns + wait->throttled_ns, wait->end_ns };
	struct owner present = present_holder(blame, wait->cpu, wait->start_ns);

	if (wait->throttled_ns) {
		struct owner quota = owner_of_kind(OWNER_QUOTA, thread->attrs.cgroup);

		quota.attrs.cgroup = thread->attrs.cgroup;
		breakdown_add(into, &quota, wait->throttled_ns, 1);
	}
	if (waiter->settled_ns > part.from_ns) {
		u64 wanted_ns = min_u64(waiter->settled_ns, part.to_ns) - part.from_ns;

		add_settled(&waiter->settled, sub_or_zero(waiter->settled.total_ns, wanted_ns),
			    &present, into);
		charge(into, thread, owner_of_kind(OWNER_UNKNOWN, 0),
		       sub_or_zero(wanted_ns, waiter->settled.total_ns));
		part.from_ns += wanted_ns;
	}
	read_log(log_of(blame, wait->cpu), thread, part, &present, into);
}

static void end_wait(struct blame *blame, struct thread *thread)
{
	struct waiter *waiter = vec_slot(&blame->waiters, thread->index);
	struct wait wait = waiter->wait;

	wait.moved = waiter->moved;
	if (wait.end_ns) {
		blame_wait(blame, thread, &wait, &waiter->behind);
		if (blame->waited)
			blame->waited(blame->context, thread, &wait);
	}
	if (waiter->settled.at)
		breakdown_free(&waiter->settled);
	waiter->settled_ns = waiter->wait.end_ns = 0;
	waiter->moved = false;
}

static void on_span(struct observer *observer, struct thread *thread,
		    const struct thread_span *span)
{
	struct blame *blame = container_of(observer, struct blame, observer);
	struct wait *wait = &vec_slot(&blame->waiters, thread->index)->wait;
	bool throttled = span->state == STATE_THROTTLED;

	if (wait->end_ns && (throttled || !state_is_runnable(span->state)))
		end_wait(blame, thread);
	if (!state_is_runnable(span->state))
		return;
	if (!wait->end_ns)
		*wait = (struct wait){ .start_ns = span->start_ns,
				       .throttled_ns =
					       throttled ? span->end_ns - span->start_ns : 0,
				       .waker = span->waker };
	wait->end_ns = span->end_ns;
	wait->cpu = span->cpu;
	wait->state = span->state;
	wait->open = span->cut;
	if (!throttled || span->cut)
		end_wait(blame, thread);
}

static void on_arrival(struct observer *observer, struct thread *thread,
		       const struct arrival *arrival)
{
	end_wait(container_of(observer, struct blame, observer), thread);
}

static void waiter_free(struct waiter *waiter)
{
	breakdown_free(&waiter->behind);
	breakdown_free(&waiter->interrupts);
	breakdown_free(&waiter->settled);
	*waiter = (struct waiter){ .listed = waiter->listed };
}

static void on_forget(struct observer *observer, struct thread *thread)
{
	waiter_free(
		vec_slot(&container_of(observer, struct blame, observer)->waiters, thread->index));
}

struct blame *blame_new(struct model *model)
{
	struct blame *blame = NEW(struct blame);

	blame->model = model;
	blame->observer = (struct observer){ .span = on_span,
					     .arrival = on_arrival,
					     .cpu_span = on_cpu_span,
					     .migration = on_migration,
					     .event = on_event,
					     .forget = on_forget };
	model_observe(model, &blame->observer);
	return blame;
}

void blame_free(struct blame *blame)
{
	if (!blame)
		return;
	vec_each(log, &blame->logs)
		vec_free(&log->turns);
	vec_each(waiter, &blame->waiters)
		waiter_free(waiter);
	vec_free(&blame->logs);
	vec_free(&blame->waiters);
	vec_free(&blame->listed);
	free(blame);
}

const struct breakdown *blame_waited_behind(const struct blame *blame, const struct thread *thread)
{
	return &waiter_of(blame, thread)->behind;
}

const struct breakdown *blame_interrupted_by(const struct blame *blame, const struct thread *thread)
{
	return &waiter_of(blame, thread)->interrupts;
}

void blame_on_wait(struct blame *blame, wait_callback *waited, void *context)
{
	blame->waited = waited;
	blame->context = context;
}

bool blame_open_wait(const struct blame *blame, const struct thread *thread, struct wait *wait)
{
	const struct model *model = blame->model;
	u8 state = thread->clock.state;

	/* It may turn out to hold the CPU, after a switch that went unseen. */
	if (thread->queue_cpu < model->cpus.len &&
	    model->cpus.at[thread->queue_cpu].thread == thread)
		return false;
	if (waiting_since(blame, thread) == NEVER ||
	    (!state_is_runnable(state) && !step_is_woken(&thread->clock)))
		return false;
	*wait = (struct wait){ .start_ns = waiting_since(blame, thread),
			       .end_ns = window_clamp(&model->window, model->now_ns),
			       .cpu = thread->queue_cpu,
			       .state = state_is_runnable(state) ? state : STATE_WAKEUP,
			       .moved = waiter_of(blame, thread)->moved,
			       .open = true };
	if (wait->state == STATE_WAKEUP)
		wait->waker = thread->waker;
	return wait->end_ns > wait->start_ns;
}

u64 blame_idle_during(const struct blame *blame, u16 cpu, const struct wait *wait)
{
	const struct model *model = blame->model;
	const struct cpu_log *log = log_of(blame, cpu);
	bool idle_now = cpu < model->cpus.len && model->cpus.at[cpu].traced &&
			model->cpus.at[cpu].tid == TID_IDLE;
	u64 from_ns = wait->start_ns + wait->throttled_ns, idle_ns = 0;

	for (size_t i = log_seek(log, from_ns); i < log->turns.len; i++) {
		u8 tag = log->turns.at[i].owner.tag;

		if (tag == TAG_CERTAINLY_IDLE || (tag == TAG_UNRESOLVED && idle_now))
			idle_ns += overlap_ns(&log->turns.at[i], from_ns, wait->end_ns);
	}
	if (idle_now)
		idle_ns += sub_or_zero(wait->end_ns, max_u64(log->until_ns, from_ns));
	return idle_ns;
}
