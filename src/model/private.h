/* What the model's own files share. */
#pragma once

#include "model/model.h"

enum { TID_CACHE_SIZE = 4096 };

struct model_private {
	u32 features;
	VEC(struct observer *) observers;
	struct thread *cache[TID_CACHE_SIZE]; /* in front of `by_tid` */
	struct map by_tid;		      /* struct thread * */
	struct map by_serial;		      /* struct thread * */
	struct map cgroups;		      /* struct cgroup */
	struct map texts;		      /* char *, by struct text_key */
	u32_vec free_indexes;
	u64 lost_until_ns; /* some CPU's events are missing until then */
	u64 next_tick_ns;
	u64 tick_every_ns;
	void (*tick)(void *context);
	void *tick_context;
};

#define NOTIFY(model, callback, ...)                                             \
	do {                                                                     \
		vec_each(observer_, &(model)->private->observers)                \
			if ((*observer_)->callback)                              \
				(*observer_)->callback(*observer_, __VA_ARGS__); \
	} while (0)

static inline bool model_is_watched(const struct model *model)
{
	return model->private->observers.len;
}

/* threads.c: who is who. */
struct thread *threads_find_slowly(const struct model *model, u32 tid);
/* A new record under `tid`, not yet traced. */
struct thread *threads_add(struct model *model, u32 tid);
/* The living thread under `tid`, made a bystander if there is none. */
struct thread *threads_living(struct model *model, u32 tid);
void threads_trace(struct model *model, struct thread *thread, u64 begin_ns, enum state state);
/* The same for a thread that was there all along, in a state that nobody saw. */
void threads_discover(struct model *model, struct thread *thread);
void threads_inherit(struct model *model, struct thread *thread, u32 parent_tid);
void threads_identify(struct model *model, struct thread *thread, const struct identity *identity);
void threads_take_tid(struct model *model, struct thread *thread, u32 tid);
void threads_reselect(struct model *model, struct thread *thread);
void threads_free(struct model *model);

static inline struct thread *threads_find(const struct model *model, u32 tid)
{
	struct thread *thread = model->private->cache[tid % TID_CACHE_SIZE];

	return thread && thread->tid == tid ? thread : threads_find_slowly(model, tid);
}

/* The thread that an event names, or NULL if `tid` is none. */
static inline struct thread *threads_mentioned(struct model *model, u32 tid, bool untraced)
{
	if (!tid_is_thread(tid))
		return NULL;

	struct thread *thread = threads_find(model, tid);

	if (!thread || thread->ended)
		thread = threads_living(model, tid);
	if (!thread->traced && !untraced)
		threads_discover(model, thread);
	return thread;
}

/* cpus.c: who holds each CPU. */
struct cpu *cpus_grow(struct model *model, u16 number);
void cpus_deliver(struct model *model, u16 number, u64 time_ns, u32 tid, struct thread *thread);
/* Ends the span at `time_ns`, after which nothing is known. */
void cpus_lose(struct model *model, u16 number, u64 time_ns, u64 until_ns);

/* Ends the CPU's span at `time_ns`, knowing that `tid` held it last. Returns whether that is a
 * hole. */
static inline bool cpus_vacate(struct model *model, u16 number, u64 time_ns, u32 tid,
			       struct thread *thread)
{
	struct cpu *cpu = &model->cpus.at[number];
	bool hole = cpu->traced && cpu->tid != tid;

	if (model_is_watched(model))
		cpus_deliver(model, number, time_ns, tid, thread);
	cpu->since_ns = max_u64(cpu->since_ns, time_ns);
	return hole;
}

static inline void cpus_occupy(struct model *model, u16 number, u32 tid, struct thread *thread)
{
	struct cpu *cpu = &model->cpus.at[number];

	cpu->tid = tid;
	cpu->thread = thread;
	cpu->traced = (model->private->features & FEATURE_ALL_TASKS) ? tid != TID_NONE
								     : thread && thread->traced;
}

static inline struct cpu *cpus_get(struct model *model, u16 number)
{
	if (number < model->cpus.len)
		return &model->cpus.at[number];
	return number < MAX_CPUS ? cpus_grow(model, number) : NULL;
}

/* states.c: the events that step threads. */
void states_switch(struct model *model, const struct event *event);
void states_wakeup(struct model *model, const struct event *event);
void states_migrate(struct model *model, const struct event *event);
void states_begin(struct model *model, const struct event *event);
void states_end(struct model *model, const struct event *event);
void states_exec(struct model *model, const struct event *event);
void states_lost(struct model *model, const struct event *event);
void states_repair(struct model *model, const struct event *event);
void states_close_all(struct model *model);

/* samples.c: the events that carry counters. */
void samples_totals(struct model *model, const struct event *event);
void samples_counters(struct model *model, const struct event *event);
void samples_estimate(struct model *model, const struct event *event);

/* texts.c: strings, cgroups and notes. */
void texts_define(struct model *model, const struct event *event);
void texts_quota(struct model *model, const struct event *event);
void texts_note_limits(struct model *model);
void texts_note_anomalies(struct model *model);
void texts_free(struct model *model);
