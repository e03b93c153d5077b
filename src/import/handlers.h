/* What translate.c, switches.c and lifetimes.c share. */
#pragma once

#include "import/translate.h"

typedef void tracepoint_handler(struct translator *translator, const struct tracepoint *tp);

tracepoint_handler translate_switch, translate_switch_in, translate_blocked_reason;
tracepoint_handler translate_perf_in, translate_perf_out, translate_perf_exit;
tracepoint_handler translate_create, translate_rename, translate_exec, translate_statedump;

void translator_forget_open(struct translator *translator, struct tracepoint *tp);
u32 translator_current_tid(struct translator *translator, const struct tracepoint *tp);
void translator_announce(struct translator *translator, const struct tracepoint *tp,
			 struct task *task, bool complete);
struct cpu_context *translator_add_cpu(struct translator *translator, u16 cpu);

static inline struct cpu_context *cpu_of(struct translator *translator, u16 cpu)
{
	return cpu < translator->cpus.len ? &translator->cpus.at[cpu]
					  : translator_add_cpu(translator, cpu);
}

CORE_INLINE struct event *emit(struct translator *translator, enum event_kind kind,
			       const struct tracepoint *tp, u32 tid)
{
	return tasks_emit(&translator->tasks, kind, tp->time_ns, tid, tp->cpu);
}

static inline s16 prio_of(s32 prio)
{
	return prio >= -1 && prio <= 140 ? prio : PRIO_NONE;
}

/* Finds a task, and sends its birth and name if they are new. NULL for the idle task. */
CORE_INLINE struct task *announced_task(struct translator *translator, const struct tracepoint *tp,
					u32 tid, const char *comm, u32 pid, bool complete)
{
	struct task *task = tasks_get(&translator->tasks, tid);

	if (!task)
		return NULL;
	tasks_learn(task, comm, pid);
	if (!task->announced || !task->traced)
		translator_announce(translator, tp, task, complete);
	return task;
}

/* perf's columns can hold other ids than the kernel's, but they never come with flags. */
static inline bool knows_current(const struct survey *survey, const struct tracepoint *tp)
{
	return tp->current != TID_NONE && (tp->context || !survey->unreliable_tids);
}
