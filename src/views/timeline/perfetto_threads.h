/* The lives, names and own tracks of threads in a Perfetto trace. Only perfetto.c calls these. */
#pragma once

#include "analysis/spans.h"
#include "views/timeline/pftrace.h"

/* Zero it and set the first two. */
struct perfetto_threads {
	const struct model *model;
	struct pftrace *trace;
	VEC(struct perfetto_thread) threads; /* by index */
	u64 tracks;			     /* how many threads have had one */
};

struct pftrace_task perfetto_task_of(const struct thread *thread);

void perfetto_thread_born(struct perfetto_threads *all, const struct thread *thread, u16 cpu);
/* Names the thread and its process. A thread that ends is named then. */
void perfetto_thread_name(struct perfetto_threads *all, const struct thread *thread, u64 time_ns);
void perfetto_thread_ended(struct perfetto_threads *all, const struct thread *thread);
void perfetto_thread_forget(struct perfetto_threads *all, const struct thread *thread);

/* A slice, or without a length an instant, on the thread's own track. */
void perfetto_thread_slice(struct perfetto_threads *all, const struct thread *thread, u64 start_ns,
			   u64 end_ns, const char *name);
/* The application's spans, on tracks under that one. */
void perfetto_span_began(struct perfetto_threads *all, struct app_span *span);
void perfetto_span_ended(struct perfetto_threads *all, const struct app_span *span);

void perfetto_threads_free(struct perfetto_threads *all);
