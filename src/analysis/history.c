#include "analysis/history.h"

enum { MAX_HELD = 8 };

struct past {
	bool arrived; /* for the present slice */
	bool moved;   /* since the last arrival */
	enum state left_in;
	struct move_entry last_move;
	VEC(struct entry) held; /* wakeups and moves, until the delay that they lead to is known */
};

struct history {
	struct observer observer;
	const struct model *model;
	struct history_request request;
	bool cpu_chosen[MAX_CPUS];
	VEC(struct past) pasts; /* by thread index */
};

static enum distance distance_between(const struct source_info *info, u16 from_cpu, u16 to_cpu)
{
	if (from_cpu >= info->cpus.len || to_cpu >= info->cpus.len)
		return DISTANCE_UNKNOWN;

	const struct cpu_place *from = &info->cpus.at[from_cpu], *to = &info->cpus.at[to_cpu];

	if (from->node >= 0 && to->node >= 0 && from->node != to->node)
		return DISTANCE_OTHER_NODE;
	if (from->core >= 0 && from->core == to->core)
		return DISTANCE_SIBLING;
	if (from->cache < 0 || to->cache < 0)
		return DISTANCE_UNKNOWN;
	return from->cache == to->cache ? DISTANCE_SHARED_CACHE : DISTANCE_OTHER_CACHE;
}

static struct history *history_of(struct observer *observer)
{
	return container_of(observer, struct history, observer);
}

static bool is_chosen(const struct history *history, u16 cpu)
{
	return !history->request.cpus.len || (cpu < MAX_CPUS && history->cpu_chosen[cpu]);
}

static bool is_wanted(const struct history *history, const struct entry *entry)
{
	if (!entry->thread->selected || !(history->request.kinds & BIT(entry->kind)))
		return false;
	if (entry->kind == ENTRY_MOVE)
		return is_chosen(history, entry->move.from_cpu) ||
		       is_chosen(history, entry->move.to_cpu);
	return is_chosen(history, entry->cpu) ||
	       (entry->kind == ENTRY_WAKEUP && is_chosen(history, entry->wakeup.target_cpu));
}

static void offer(struct history *history, const struct entry *entry)
{
	struct past *past = vec_slot(&history->pasts, entry->thread->index);

	if (!is_wanted(history, entry))
		return;
	if (!history->request.min_delay_ns || entry->kind == ENTRY_SLICE)
		history->request.deliver(history->request.context, entry);
	else if (past->held.len < MAX_HELD)
		vec_push(&past->held, *entry);
}

static void measure_gap(struct slice_entry *slice, const u64 *gap_ns, bool arrived, u32 features)
{
	u64 total_ns = 0, runnable_ns = 0;

	for (u32 state = 0; state < STATE_COUNT; state++) {
		total_ns += gap_ns[state];
		runnable_ns += state_is_runnable(state) ? gap_ns[state] : 0;
	}
	slice->wait_ns = slice->delay_ns = UNKNOWN_NS;
	if (!arrived && !total_ns)
		return;
	slice->gap_ns = gap_ns;
	if (!gap_ns[STATE_UNKNOWN])
		slice->wait_ns = total_ns;
	if (runnable_ns == total_ns ||
	    ((features & FEATURE_WAKEUPS) && (runnable_ns || !gap_ns[STATE_UNKNOWN])))
		slice->delay_ns = runnable_ns;
}

static void on_slice(struct observer *self, struct thread *thread, const struct slice *slice)
{
	struct history *history = history_of(self);
	struct past *past = vec_slot(&history->pasts, thread->index);
	u64 min_delay_ns = history->request.min_delay_ns;
	struct entry entry = {
		.kind = ENTRY_SLICE,
		.time_ns = slice->time_ns,
		.cpu = slice->cpu,
		.thread = thread,
		.state = slice->state,
		.reason = slice->reason,
		.stack = slice->stack,
		.object = slice->object,
		.slice = { .run_ns = slice->run_ns, .next_tid = slice->next_tid },
	};

	measure_gap(&entry.slice, slice->gap_ns, past->arrived, history->model->info->features);
	if (!min_delay_ns ||
	    (entry.slice.delay_ns != UNKNOWN_NS && entry.slice.delay_ns >= min_delay_ns)) {
		vec_each(held, &past->held)
			history->request.deliver(history->request.context, held);
		offer(history, &entry);
	}
	past->held.len = 0;
	past->arrived = false;
	past->left_in = slice->state;
}

static void on_wakeup(struct observer *self, struct thread *thread, const struct event *event)
{
	offer(history_of(self), &(struct entry){
					.kind = ENTRY_WAKEUP,
					.time_ns = event->time_ns,
					.cpu = event->cpu,
					.thread = thread,
					.wakeup = { event->wakeup.waker, event->wakeup.target_cpu },
				});
}

static void offer_move(struct history *history, struct entry entry)
{
	entry.kind = ENTRY_MOVE;
	entry.stack = model_present(entry.thread).stack;
	entry.move.distance =
		distance_between(history->model->info, entry.move.from_cpu, entry.move.to_cpu);
	offer(history, &entry);
}

static void on_migration(struct observer *self, struct thread *thread, const struct event *event)
{
	struct history *history = history_of(self);
	struct past *past = vec_slot(&history->pasts, thread->index);
	struct present present = model_present(thread);
	enum state state = present.maybe_woken ? STATE_WAKEUP : present.state;

	past->moved = true;
	past->last_move = (struct move_entry){ event->migrate.by_tid, event->migrate.from_cpu,
					       event->migrate.to_cpu, event->migrate.cause };
	if (!history->request.resumed)
		offer_move(history, (struct entry){ .time_ns = event->time_ns,
						    .cpu = event->cpu,
						    .thread = thread,
						    .state = state,
						    .move = past->last_move });
}

static void on_arrival(struct observer *self, struct thread *thread, const struct arrival *arrival)
{
	struct history *history = history_of(self);
	struct past *past = vec_slot(&history->pasts, thread->index);
	struct move_entry move = { .by_tid = TID_NONE };

	if (past->moved && past->last_move.to_cpu == arrival->cpu)
		move = past->last_move;
	move.from_cpu = arrival->previous_cpu;
	move.to_cpu = arrival->cpu;
	past->arrived = true;
	past->moved = false;
	if (history->request.resumed && move.from_cpu != move.to_cpu && move.from_cpu < MAX_CPUS &&
	    move.to_cpu < MAX_CPUS)
		offer_move(history, (struct entry){ .time_ns = arrival->time_ns,
						    .cpu = arrival->cpu,
						    .thread = thread,
						    .state = past->left_in,
						    .move = move });
}

static void on_forget(struct observer *self, struct thread *thread)
{
	struct past *past = vec_slot(&history_of(self)->pasts, thread->index);

	vec_free(&past->held);
	*past = (struct past){ 0 };
}

struct history *history_new(struct model *model, const struct history_request *request)
{
	struct history *history = NEW(struct history);

	history->observer = (struct observer){
		.slice = on_slice,
		.arrival = on_arrival,
		.wakeup = on_wakeup,
		.migration = on_migration,
		.forget = on_forget,
	};
	history->model = model;
	history->request = *request;
	vec_each(cpu, &history->request.cpus)
		if (*cpu < MAX_CPUS)
			history->cpu_chosen[*cpu] = true;
	model_observe(model, &history->observer);
	return history;
}

void history_free(struct history *history)
{
	vec_each(past, &history->pasts)
		vec_free(&past->held);
	vec_free(&history->pasts);
	free(history);
}
