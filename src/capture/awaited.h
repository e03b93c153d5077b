/* The named processes and threads, whose end is the end of the trace. */
#pragma once

#include "base/vec.h"
#include "core/event.h"

struct awaited {
	u32 id;
	bool is_process;
	int pidfd;     /* or -1: then /proc is asked at each update */
	u32 named_tid; /* the id that a thread had at the start */
	u32 leader;    /* the id that an exec would give it, or 0 */
	bool ended;
};

typedef VEC(struct awaited) awaited_vec;

/* Takes over `pidfd`. */
void awaited_add_process(awaited_vec *all, u32 pid, int pidfd);
/* `traced` promises that awaited_observe will see the thread's end. */
void awaited_add_thread(awaited_vec *all, u32 tid, bool traced);
void awaited_free(awaited_vec *all);

/*
 * Returns true if a thread has just vanished from a process that lives on. Unless an event tells of
 * its end, it is taken to have called exec, and is awaited under its leader's id.
 */
bool awaited_update(awaited_vec *all);
void awaited_observe(awaited_vec *all, const struct event *event);
/* False if there are none. Safe in a signal handler. */
bool awaited_have_ended(const awaited_vec *all);
