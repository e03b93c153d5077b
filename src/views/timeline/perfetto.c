#include "views/timeline/perfetto.h"

#include "analysis/summary.h"
#include "model/names.h"
#include "views/timeline/pftrace.h"

/*
 * Perfetto needs a task on every CPU at all times, so time without a known one goes to stand-ins,
 * one of each kind per CPU. Their tids lie above any that Linux gives out.
 */
enum stand_in { STAND_IN_UNKNOWN, STAND_IN_UNTRACED, STAND_IN_FOREIGN };
#define FIRST_STAND_IN_TID 5000000U
#define STAND_IN_STRIDE 10000U

/* The task that was last put on a CPU, and the state in which it left. */
struct holder {
	struct pftrace_task task;
	bool set;
	u8 state;
	u64 until_ns;
};

struct progress {
	u8 state;   /* of the last span */
	u8 left_in; /* at its last switch-out */
	u16 woken_on;
	bool started, has_track;
};

struct perfetto {
	struct observer observer;
	const struct model *model;
	struct pftrace trace;
	bool begun;
	VEC(struct holder) holders;
	VEC(struct progress) threads;
};

static struct perfetto *exporter_of(struct observer *observer)
{
	struct perfetto *perfetto = container_of(observer, struct perfetto, observer);
	const struct source_info *info = perfetto->model->info;

	if (!perfetto->begun) {
		AUTO_FREE char *kernel = info->kernel ? text_clean(info->kernel) : NULL;
		AUTO_FREE char *machine = info->machine ? text_clean(info->machine) : NULL;

		pftrace_begin(&perfetto->trace, kernel, machine);
		perfetto->begun = true;
	}
	return perfetto;
}

static struct pftrace_task task_of(const struct thread *thread)
{
	return (struct pftrace_task){ thread->tid, thread->pid, thread->attrs.prio,
				      text_comm(thread->comm) };
}

static struct pftrace_task idle_task(u16 cpu)
{
	return (struct pftrace_task){ TID_IDLE, 0, 120, text_label("swapper/%u", cpu) };
}

static struct pftrace_task stand_in(enum stand_in kind, u16 cpu)
{
	static const char *const names[] = { "(unknown)", "(not traced)", "(other pid ns)" };

	return (struct pftrace_task){ FIRST_STAND_IN_TID + kind * STAND_IN_STRIDE + cpu, 0,
				      PRIO_NONE, text_label("%s", names[kind]) };
}

static struct pftrace_task holder_of(const struct cpu_span *span)
{
	if (span->certainty == CPU_UNTRACED)
		return stand_in(STAND_IN_UNTRACED, span->cpu);
	if (span->certainty == CPU_UNKNOWN || span->tid == TID_NONE)
		return stand_in(STAND_IN_UNKNOWN, span->cpu);
	if (span->thread)
		return task_of(span->thread);
	return span->tid == TID_IDLE ? idle_task(span->cpu) : stand_in(STAND_IN_FOREIGN, span->cpu);
}

/* Switches from a CPU's last holder to `next`. */
static void hand_over(struct perfetto *perfetto, u16 cpu, u64 time_ns, struct pftrace_task next)
{
	struct holder *holder = vec_slot(&perfetto->holders, cpu);
	struct pftrace_task prev = holder->set ? holder->task : idle_task(cpu);
	struct pftrace_place place = { time_ns, prev.tid, cpu };
	u8 state = prev.tid == TID_IDLE ? STATE_RUNNABLE : holder->state;

	pftrace_switch(&perfetto->trace, place, &prev, state, &next);
	if ((state == STATE_IOWAIT || state == STATE_UNINTERRUPTIBLE) &&
	    (perfetto->model->info->features & FEATURE_IOWAIT))
		pftrace_blocked_reason(&perfetto->trace, place, prev.tid, state == STATE_IOWAIT);
	*holder = (struct holder){ .task = next, .set = true, .state = STATE_UNKNOWN };
}

/* A switch is written once the span that it starts has closed, for only then is that certain. */
static void on_cpu_span(struct observer *self, const struct cpu_span *span)
{
	struct perfetto *perfetto = exporter_of(self);
	struct holder *holder = vec_slot(&perfetto->holders, span->cpu);
	struct pftrace_task next = holder_of(span);

	if (!holder->set || holder->task.tid != next.tid || holder->state != STATE_UNKNOWN)
		hand_over(perfetto, span->cpu, span->start_ns, next);
	holder->until_ns = span->end_ns;
}

static void on_slice(struct observer *self, struct thread *thread, const struct slice *slice)
{
	struct perfetto *perfetto = exporter_of(self);

	vec_slot(&perfetto->threads, thread->index)->left_in = slice->state;
	if (slice->cpu < perfetto->holders.len &&
	    perfetto->holders.at[slice->cpu].task.tid == thread->tid)
		perfetto->holders.at[slice->cpu].state = slice->state;
}

static void on_wakeup(struct observer *self, struct thread *thread, const struct event *event)
{
	vec_slot(&exporter_of(self)->threads, thread->index)->woken_on = event->cpu;
}

/* Says why a wait for a CPU began, unless the thread's switch-out has said so. */
static void begin_wait(struct perfetto *perfetto, struct thread *thread,
		       const struct progress *progress, const struct thread_span *span)
{
	struct pftrace_task task = task_of(thread);
	bool by_thread =
		span->wait->waker.kind == WAKER_THREAD && tid_is_thread(span->wait->waker.tid);
	struct pftrace_place place = { span->start_ns, by_thread ? span->wait->waker.tid : TID_IDLE,
				       progress->woken_on };

	if (!progress->started && thread->born && thread->begin_ns == span->start_ns) {
		pftrace_birth(&perfetto->trace, place, &task);
	} else if (progress->state != STATE_RUNNING) {
		pftrace_waking(&perfetto->trace, place, &task, span->cpu);
	} else if (state_is_blocked(progress->left_in) && span->end_ns > span->start_ns + 1) {
		/* The wakeup overtook the switch-out, but Perfetto only takes one that follows. */
		place.time_ns++;
		pftrace_waking(&perfetto->trace, place, &task, span->cpu);
	}
}

static void on_span(struct observer *self, struct thread *thread, const struct thread_span *span)
{
	struct perfetto *perfetto = exporter_of(self);
	struct progress *progress = vec_slot(&perfetto->threads, thread->index);

	if (state_is_runnable(span->state) && !state_is_runnable(progress->state))
		begin_wait(perfetto, thread, progress, span);
	if (thread->selected && (span->state == STATE_THROTTLED || span->state == STATE_UNKNOWN)) {
		struct pftrace_task task = task_of(thread);

		if (!progress->has_track)
			pftrace_track(&perfetto->trace, thread->index + 1ULL, &task);
		progress->has_track = true;
		pftrace_slice(&perfetto->trace, thread->index + 1ULL, span->start_ns, span->end_ns,
			      state_name(span->state));
	}
	progress->state = span->state;
	progress->started = true;
}

static void on_migration(struct observer *self, struct thread *thread, const struct event *event)
{
	struct pftrace_task task = task_of(thread);
	u32 by_tid = tid_is_thread(event->migrate.by_tid) ? event->migrate.by_tid : TID_IDLE;

	pftrace_migration(&exporter_of(self)->trace,
			  (struct pftrace_place){ event->time_ns, by_tid, event->cpu }, &task,
			  event->migrate.from_cpu, event->migrate.to_cpu);
}

static void on_irq(struct observer *self, const struct irq *irq)
{
	struct perfetto *perfetto = exporter_of(self);
	const char *raw = model_text(perfetto->model, TEXT_IRQ, irq->number);
	AUTO_FREE char *name = raw ? text_clean(raw) : NULL;

	pftrace_irq(&perfetto->trace, irq, name);
}

static void identify(struct perfetto *perfetto, const struct thread *thread, u64 time_ns)
{
	struct pftrace_task task = task_of(thread);
	AUTO_FREE char *process = group_name_of(perfetto->model, thread, BY_PROCESS);

	if (thread->pid)
		pftrace_identity(&perfetto->trace, time_ns, &task, process);
}

static void on_ended(struct observer *self, struct thread *thread)
{
	struct perfetto *perfetto = exporter_of(self);
	struct pftrace_task task = task_of(thread);

	if (!window_holds(&perfetto->model->window, thread->end_ns))
		return;
	identify(perfetto, thread, thread->end_ns);
	/* Just after its last switch, which must still find the thread. */
	pftrace_death(&perfetto->trace,
		      (struct pftrace_place){ thread->end_ns + 1, TID_IDLE, thread->cpu }, &task);
}

struct perfetto *perfetto_new(struct model *model, FILE *file)
{
	struct perfetto *perfetto = NEW(struct perfetto);

	perfetto->model = model;
	perfetto->trace.file = file;
	perfetto->observer = (struct observer){ .span = on_span,
						.slice = on_slice,
						.cpu_span = on_cpu_span,
						.wakeup = on_wakeup,
						.migration = on_migration,
						.irq = on_irq,
						.ended = on_ended };
	model_observe(model, &perfetto->observer);
	return perfetto;
}

void perfetto_finish(struct perfetto *perfetto)
{
	u64 end_ns = exporter_of(&perfetto->observer)->model->window.to_ns;

	/* A slice that no switch closes has no length in Perfetto. */
	for (size_t cpu = 0; cpu < perfetto->holders.len; cpu++) {
		const struct holder *holder = &perfetto->holders.at[cpu];

		if (holder->set && holder->task.tid != TID_IDLE)
			hand_over(perfetto, (u16)cpu, holder->until_ns, idle_task((u16)cpu));
	}
	model_each_thread(thread, perfetto->model)
		if (thread->index < perfetto->threads.len &&
		    perfetto->threads.at[thread->index].started &&
		    (!thread->ended || thread->end_ns > end_ns))
			identify(perfetto, thread, end_ns);
	pftrace_end(&perfetto->trace);
	vec_free(&perfetto->holders);
	vec_free(&perfetto->threads);
	free(perfetto);
}
