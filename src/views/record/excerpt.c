#include "views/record/excerpt.h"

#include <string.h>

struct member {
	bool named;   /* the excerpt has its name and attributes */
	bool kept;    /* the excerpt traces it */
	bool waiting; /* it is counted among the waiters of `queue_cpu` */
	u16 queue_cpu;
};

struct cutter {
	struct excerpt public;
	struct model *model;
	struct error *error;
	bool narrowed; /* to some threads */
	bool clipped;  /* to some time */
	bool opened;
	bool closed;
	struct map objects;	    /* that the excerpt mentions */
	VEC(struct member) members; /* by thread index */
	u32 waiters[MAX_CPUS];	    /* kept threads that wait for each CPU */
};

static void emit(struct cutter *cutter, struct event event)
{
	if (!cutter->error)
		cutter->error = sink_put(cutter->public.out, &event);
}

static struct event event_of(enum event_kind kind, u64 time_ns, u32 tid, u16 cpu)
{
	return (struct event){ .time_ns = time_ns, .tid = tid, .cpu = cpu, .kind = kind };
}

/* An excerpt holds only the paths and addresses that its own threads waited for. */
static void mention_object(struct cutter *cutter, u64 object)
{
	if (!object || map_find(&cutter->objects, object))
		return;
	map_slot(&cutter->objects, object, 1);
	for (enum text_kind kind = TEXT_OBJECT; kind <= TEXT_OBJECT_SITE; kind++) {
		const char *text = model_text(cutter->model, kind, object);

		if (text && !cutter->error)
			cutter->error = sink_put_text(cutter->public.out, 0, kind, object, text);
	}
}

static void pass_text(struct cutter *cutter, const struct event *event)
{
	bool of_object = event->text.kind == TEXT_OBJECT || event->text.kind == TEXT_OBJECT_SITE;

	if (!of_object || map_find(&cutter->objects, event->text.id))
		emit(cutter, *event);
}

static struct member *member_of(struct cutter *cutter, const struct thread *thread)
{
	return vec_slot(&cutter->members, thread->index);
}

static bool is_kept(struct cutter *cutter, const struct thread *thread)
{
	return thread && member_of(cutter, thread)->kept;
}

static void introduce_alone(struct cutter *cutter, const struct thread *thread, u64 time_ns)
{
	if (!thread || member_of(cutter, thread)->named)
		return;

	struct event name = event_of(EV_NAME, time_ns, thread->tid, CPU_NONE);
	struct event attrs = event_of(EV_ATTRS, time_ns, thread->tid, CPU_NONE);

	member_of(cutter, thread)->named = true;
	name.flags = attrs.flags = EVF_UNTRACED;
	name.name = (struct identity){ thread->pid, thread->inner_tid };
	memcpy(name.name.comm, thread->comm, COMM_SIZE);
	attrs.attrs = thread->attrs;
	emit(cutter, name);
	emit(cutter, attrs);
}

/* The leader gives the process its name, even after it has ended. */
static void introduce(struct cutter *cutter, const struct thread *thread, u64 time_ns)
{
	if (thread && thread->leader &&
	    model_find(cutter->model, thread->leader->tid) == thread->leader)
		introduce_alone(cutter, thread->leader, time_ns);
	introduce_alone(cutter, thread, time_ns);
}

static void count_waiter(struct cutter *cutter, const struct thread *thread)
{
	if (!thread)
		return;

	struct member *member = member_of(cutter, thread);
	struct present present = model_present(thread);

	if (member->waiting)
		cutter->waiters[member->queue_cpu]--;
	member->queue_cpu = present.cpu;
	member->waiting = member->kept && member->queue_cpu < MAX_CPUS &&
			  (present.maybe_woken || state_is_runnable(present.state));
	if (member->waiting)
		cutter->waiters[member->queue_cpu]++;
}

static void emit_object(struct cutter *cutter, const struct thread *thread, u64 time_ns)
{
	struct present present = model_present(thread);
	struct event event = event_of(EV_OBJECT, time_ns, thread->tid, CPU_NONE);

	event.object.id = present.object;
	event.object.holder_tid = present.holder_tid;
	introduce(cutter, model_find(cutter->model, present.holder_tid), time_ns);
	mention_object(cutter, present.object);
	emit(cutter, event);
}

/* Starts to trace a thread in the state that the model has it in. */
static void join(struct cutter *cutter, const struct thread *thread, u64 time_ns)
{
	struct present present = model_present(thread);
	struct event begin = event_of(EV_BEGIN, time_ns, thread->tid, present.cpu);
	bool born = thread->born && thread->begin_ns >= cutter->model->window.from_ns;

	begin.flags = born ? EVF_BORN : 0;
	begin.begin.parent_tid = born ? thread->parent_tid : TID_NONE;
	begin.begin.state = present.state;
	begin.begin.reason = present.reason;
	begin.begin.stack = present.stack;
	member_of(cutter, thread)->kept = true;
	member_of(cutter, thread)->named &= !born;
	if (!born)
		introduce(cutter, thread, time_ns);
	if (!born && present.object)
		emit_object(cutter, thread, time_ns);
	emit(cutter, begin);
	introduce(cutter, thread, time_ns);
	if (born && present.object)
		emit_object(cutter, thread, time_ns);
	if (present.waker.kind != WAKER_UNKNOWN) {
		struct event wakeup = event_of(EV_WAKEUP, time_ns, thread->tid, CPU_NONE);

		wakeup.wakeup.waker = present.waker;
		wakeup.wakeup.target_cpu = present.cpu;
		wakeup.wakeup.prio = thread->attrs.prio;
		introduce(cutter, model_find(cutter->model, present.waker.tid), time_ns);
		emit(cutter, wakeup);
	}
	count_waiter(cutter, thread);
}

/* Follows the model's choice, which a name or an exec has perhaps just changed. */
static void reconsider(struct cutter *cutter, const struct thread *thread, u64 time_ns)
{
	if (!thread || thread->ended || thread->selected == is_kept(cutter, thread))
		return;
	if (thread->selected) {
		join(cutter, thread, time_ns);
		return;
	}
	emit(cutter, event_of(EV_END, time_ns, thread->tid, CPU_NONE));
	member_of(cutter, thread)->kept = member_of(cutter, thread)->named = false;
	count_waiter(cutter, thread);
}

static void emit_occupant(struct cutter *cutter, u16 number, u64 time_ns)
{
	const struct cpu *cpu = &cutter->model->cpus.at[number];

	if (!cpu->traced)
		return;
	introduce(cutter, cpu->thread, time_ns);
	emit(cutter, event_of(EV_OCCUPANT, time_ns, cpu->tid, number));
}

/* Tells what earlier events left behind. */
static void open_window(struct cutter *cutter, u64 time_ns)
{
	const struct model *model = cutter->model;

	cutter->opened = true;
	emit(cutter, event_of(EV_CLOCK, time_ns, TID_NONE, CPU_NONE));
	for (u16 number = 0; number < model->cpus.len; number++) {
		struct event lost = event_of(EV_LOST, time_ns, TID_NONE, number);

		lost.lost.from_ns = time_ns;
		lost.lost.until_ns = model->cpus.at[number].lost_until_ns;
		if (lost.lost.until_ns > time_ns)
			emit(cutter, lost);
	}
	model_each_thread(thread, model)
		reconsider(cutter, thread, time_ns);
	for (u16 number = 0; !cutter->narrowed && number < model->cpus.len; number++)
		emit_occupant(cutter, number, time_ns);
}

static void close_window(struct cutter *cutter, u64 time_ns)
{
	cutter->closed = true;
	for (u16 number = 0; cutter->narrowed && number < cutter->model->cpus.len; number++)
		if (cutter->waiters[number])
			emit_occupant(cutter, number, time_ns);
	emit(cutter, event_of(EV_CLOCK, time_ns, TID_NONE, CPU_NONE));
}

/* A thread that this very event made known joins by being mentioned, as it did in the trace. */
static bool keeps_mentioned(struct cutter *cutter, const struct thread *thread)
{
	if (thread && thread->selected)
		member_of(cutter, thread)->kept = true;
	return is_kept(cutter, thread);
}

static void pass_switch(struct cutter *cutter, struct event event, const struct thread *prev)
{
	const struct thread *next = model_find(cutter->model, event.sw.next_tid);
	bool keeps_prev = keeps_mentioned(cutter, prev), keeps_next = keeps_mentioned(cutter, next);

	if (cutter->narrowed && !keeps_prev && !keeps_next &&
	    (event.cpu >= MAX_CPUS || !cutter->waiters[event.cpu]))
		return;
	event.flags |= (prev && !keeps_prev ? EVF_UNTRACED : 0) |
		       (next && !keeps_next ? EVF_NEXT_UNTRACED : 0);
	introduce(cutter, prev, event.time_ns);
	introduce(cutter, next, event.time_ns);
	emit(cutter, event);
	count_waiter(cutter, prev);
	count_waiter(cutter, next);
}

/* The other thread that an event names, or TID_NONE. */
static u32 actor_of(const struct event *event)
{
	if (event->kind == EV_WAKEUP)
		return event->wakeup.waker.tid;
	if (event->kind == EV_OBJECT)
		return event->object.holder_tid;
	return event->kind == EV_MIGRATE ? event->migrate.by_tid : TID_NONE;
}

static void pass_about_thread(struct cutter *cutter, const struct event *event,
			      const struct thread *thread)
{
	bool birth = event->kind == EV_BEGIN && (event->flags & EVF_BORN);

	if (!keeps_mentioned(cutter, thread))
		return;
	introduce(cutter, model_find(cutter->model, actor_of(event)), event->time_ns);
	if (event->kind == EV_OBJECT || event->kind == EV_WAKEUP)
		mention_object(cutter,
			       event->kind == EV_OBJECT ? event->object.id : event->wakeup.object);
	if (!birth)
		introduce(cutter, thread, event->time_ns);
	emit(cutter, *event);
	introduce(cutter, thread, event->time_ns);
	count_waiter(cutter, thread);
}

static void pass_identity(struct cutter *cutter, const struct event *event,
			  const struct thread *thread)
{
	u64 now_ns = cutter->model->now_ns;

	if (!thread)
		return;
	if (member_of(cutter, thread)->named)
		emit(cutter, *event);
	reconsider(cutter, thread, now_ns);
	if (event->kind != EV_ATTRS && thread->followers && cutter->narrowed)
		model_each_thread(follower, cutter->model)
			if (follower->leader == thread)
				reconsider(cutter, follower, now_ns);
}

/* The model has just applied `event`, which is inside the window. */
static void pass(struct cutter *cutter, const struct event *event)
{
	const struct thread *thread = model_find(cutter->model, event->tid);

	switch (event->kind) {
	case EV_SWITCH:
		pass_switch(cutter, *event, thread);
		break;
	case EV_NAME:
	case EV_ATTRS:
	case EV_EXEC:
		pass_identity(cutter, event, thread);
		break;
	case EV_OCCUPANT:
		introduce(cutter, thread, event->time_ns);
		emit(cutter, *event);
		break;
	case EV_CLOCK:
	case EV_LOST:
	case EV_IRQ:
	case EV_CPU_TIMES:
		emit(cutter, *event);
		break;
	default:
		pass_about_thread(cutter, event, thread);
	}
}

static bool is_timed(const struct event *event)
{
	const u32 untimed = BIT(EV_NAME) | BIT(EV_ATTRS) | BIT(EV_COUNTERS) | BIT(EV_ESTIMATE) |
			    BIT(EV_OBJECT) | BIT(EV_TOTALS) | BIT(EV_TEXT) | BIT(EV_QUOTA) |
			    BIT(EV_CPU_TIMES) | BIT(EV_CPU_SPLIT);

	return !(untimed & BIT(event->kind));
}

/* The window's edges need the model as it is before the event that crosses them. */
static struct error *cross_edges(struct cutter *cutter, u64 time_ns)
{
	struct model *model = cutter->model;

	if (!model->started) {
		struct event clock = event_of(EV_CLOCK, time_ns, TID_NONE, CPU_NONE);

		TRY(sink_put(&model->sink, &clock));
	}
	if (!cutter->opened && time_ns >= model->window.from_ns)
		open_window(cutter, model->window.from_ns);
	if (!cutter->closed && time_ns > model->window.to_ns)
		close_window(cutter, model->window.to_ns);
	return NULL;
}

static struct error *cutter_put(struct sink *sink, const struct event *events, size_t count)
{
	struct cutter *cutter = container_of(sink, struct cutter, public.sink);

	for (const struct event *event = events; event < events + count; event++) {
		bool counts_whole_trace = event->kind == EV_COUNTERS ||
					  event->kind == EV_CPU_TIMES ||
					  event->kind == EV_CPU_SPLIT;

		if (is_timed(event))
			TRY(cross_edges(cutter, event->time_ns));
		TRY(sink_put(&cutter->model->sink, event));
		if (event->kind == EV_TEXT)
			pass_text(cutter, event);
		else if (event->kind == EV_QUOTA)
			emit(cutter, *event);
		else if (cutter->opened && !cutter->closed &&
			 !(cutter->clipped && counts_whole_trace))
			pass(cutter, event);
	}
	return TAKE(cutter->error);
}

struct excerpt *excerpt_new(struct model *model)
{
	struct cutter *cutter = NEW(struct cutter);
	const struct filter *filter = model->filter;
	struct source_info *info = &cutter->public.info;

	cutter->public.sink.put = cutter_put;
	cutter->model = model;
	cutter->narrowed = selection_narrows(&filter->selection);
	cutter->clipped = filter->from_ns || filter->to_ns != NEVER;
	*info = *model->info;
	if (info->start_ns)
		info->start_ns += filter->from_ns;
	if (cutter->narrowed && (info->features & FEATURE_ALL_TASKS))
		info->features = (info->features & ~FEATURE_ALL_TASKS) | FEATURE_CPU_OWNERS;
	return &cutter->public;
}

/* An imported trace may first mention a thread after the window, in which it lived all the same. */
static void join_latecomers(struct cutter *cutter)
{
	const struct window *window = &cutter->model->window;

	model_each_thread(thread, cutter->model) {
		struct event begin = event_of(EV_BEGIN, window->to_ns, thread->tid, CPU_NONE);

		if (!thread->selected || is_kept(cutter, thread) ||
		    thread->begin_ns >= window->to_ns ||
		    (thread->ended && thread->end_ns <= window->to_ns))
			continue;
		begin.flags = EVF_ALL_ALONG;
		begin.begin.parent_tid = TID_NONE;
		introduce(cutter, thread, window->to_ns);
		emit(cutter, begin);
	}
}

struct error *excerpt_finish(struct excerpt *excerpt)
{
	struct cutter *cutter = container_of(excerpt, struct cutter, public);

	if (cutter->closed)
		join_latecomers(cutter);
	else if (cutter->opened)
		close_window(cutter, cutter->model->now_ns);
	return TAKE(cutter->error);
}

void excerpt_free(struct excerpt *excerpt)
{
	if (!excerpt)
		return;

	struct cutter *cutter = container_of(excerpt, struct cutter, public);

	error_free(cutter->error);
	map_free(&cutter->objects);
	vec_free(&cutter->members);
	free(cutter);
}
