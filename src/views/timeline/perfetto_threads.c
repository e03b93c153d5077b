#include "views/timeline/perfetto_threads.h"

#include <stdint.h>

#include "analysis/summary.h"

/* Spans may overlap without nesting, which one track cannot show, so each level has its own. */
enum { SPAN_LEVELS = 64 };

struct perfetto_thread {
	u64 track; /* or 0; those of the levels follow it */
	u64 open_levels, known_levels;
	u32 ppid; /* of a process whose birth was written; otherwise 0 */
	/* For a first thread that has ended, how many others must before it is freed. */
	u32 awaited;
};

static struct perfetto_thread *state_of(struct perfetto_threads *all, const struct thread *thread)
{
	return vec_slot(&all->threads, thread->index);
}

struct pftrace_task perfetto_task_of(const struct thread *thread)
{
	return (struct pftrace_task){ thread->tid, thread->pid, thread->attrs.prio,
				      text_comm(thread->comm) };
}

void perfetto_thread_born(struct perfetto_threads *all, const struct thread *thread, u16 cpu)
{
	const struct thread *parent = model_find(all->model, thread->parent_tid);
	struct pftrace_task task = perfetto_task_of(thread);
	/* Perfetto puts a new thread in the process of the task that is current. */
	u32 creator = parent ? parent->tid : thread->pid == thread->tid ? TID_IDLE : thread->pid;

	pftrace_birth(all->trace, (struct pftrace_place){ thread->begin_ns, creator, cpu }, &task);
	if (parent && thread->pid == thread->tid)
		state_of(all, thread)->ppid = parent->pid ?: parent->tid;
}

/* Once the parent has been freed, its pid would stand for a new process. */
static bool is_orphan(struct perfetto_threads *all, const struct thread *leader)
{
	u32 ppid = state_of(all, leader)->ppid;
	const struct thread *parent = model_find(all->model, ppid);

	return ppid && (!parent || parent->begin_ns > leader->begin_ns ||
			(parent->ended && !state_of(all, parent)->awaited));
}

void perfetto_thread_name(struct perfetto_threads *all, const struct thread *thread, u64 time_ns)
{
	if (!thread->pid)
		return;

	const struct thread *leader = thread->leader ?: thread;
	struct pftrace_task task = perfetto_task_of(thread);
	AUTO_FREE char *process = group_name_of(all->model, thread, BY_PROCESS);

	if (is_orphan(all, leader))
		pftrace_rename(all->trace, time_ns, thread->pid, process);
	else
		pftrace_process(all->trace, time_ns, thread->pid, state_of(all, leader)->ppid,
				process);
	pftrace_thread(all->trace, time_ns, &task);
}

static void write_death(struct perfetto_threads *all, const struct thread *thread, u64 time_ns)
{
	struct pftrace_task task = perfetto_task_of(thread);

	pftrace_death(all->trace, (struct pftrace_place){ time_ns, TID_IDLE, thread->cpu }, &task);
}

/* Perfetto ends a whole process when its first thread is freed, so that comes last. */
static void free_leader(struct perfetto_threads *all, const struct thread *leader, u64 time_ns)
{
	u32 living = 0;

	if (leader->followers)
		model_each_thread(thread, all->model)
			living += thread->leader == leader && thread->traced && !thread->ended;
	state_of(all, leader)->awaited = living;
	if (!living)
		write_death(all, leader, time_ns + (leader->followers > 0));
}

void perfetto_thread_ended(struct perfetto_threads *all, const struct thread *thread)
{
	const struct thread *leader = thread->leader ?: thread;
	/* Just after its last switch, which must still find the thread. */
	u64 time_ns = thread->end_ns + 1;

	perfetto_thread_name(all, thread, thread->end_ns);
	if (thread != leader)
		write_death(all, thread, time_ns);

	u32 *awaited = &state_of(all, leader)->awaited;

	if (thread == leader || (*awaited && !--*awaited))
		free_leader(all, leader, time_ns);
}

void perfetto_thread_forget(struct perfetto_threads *all, const struct thread *thread)
{
	*state_of(all, thread) = (struct perfetto_thread){ 0 };
}

static u64 track_of(struct perfetto_threads *all, const struct thread *thread)
{
	struct perfetto_thread *state = state_of(all, thread);

	if (!state->track) {
		struct pftrace_task task = perfetto_task_of(thread);

		state->track = ++all->tracks * 2 * SPAN_LEVELS;
		pftrace_track(all->trace, state->track, &task);
	}
	return state->track;
}

void perfetto_thread_slice(struct perfetto_threads *all, const struct thread *thread, u64 start_ns,
			   u64 end_ns, const char *name)
{
	pftrace_slice(all->trace, track_of(all, thread), start_ns, end_ns, name);
}

void perfetto_span_began(struct perfetto_threads *all, struct app_span *span)
{
	u64 *open = &state_of(all, span->thread)->open_levels;
	uintptr_t level = ~*open ? (uintptr_t)__builtin_ctzll(~*open) : SPAN_LEVELS - 1;

	*open |= 1ULL << level;
	span->data = (void *)level; /* NOLINT(performance-no-int-to-ptr) */
}

void perfetto_span_ended(struct perfetto_threads *all, const struct app_span *span)
{
	u64 parent = track_of(all, span->thread), level = (uintptr_t)span->data;
	struct perfetto_thread *state = state_of(all, span->thread);
	AUTO_FREE char *name =
		xasprintf("%s%s", span->name->text, span->whole ? "" : " (cut short)");

	if (!(state->known_levels >> level & 1))
		pftrace_child_track(all->trace, parent + 1 + level, parent, "spans");
	state->known_levels |= 1ULL << level;
	state->open_levels &= ~(1ULL << level);
	pftrace_slice(all->trace, parent + 1 + level, span->start_ns, span->end_ns, name);
}

void perfetto_threads_free(struct perfetto_threads *all)
{
	vec_free(&all->threads);
}
