/* Cells that say which thread or CPU something is about. */
#pragma once

#include "model/model.h"
#include "output/table.h"

enum thread_field { THREAD_PID, THREAD_TID, THREAD_COMM };

static inline struct cell cell_thread(const struct thread *thread, enum thread_field field)
{
	if (field == THREAD_COMM)
		return cell_label(text_comm(thread->comm));
	if (field == THREAD_TID)
		return cell_count(thread->tid);
	return cell_id(thread->pid);
}

static inline struct cell cell_cpu(u16 cpu)
{
	return cpu < MAX_CPUS ? cell_count(cpu) : cell_null();
}

/* A column getter for rows that start with a pointer to their thread. */
static inline struct cell get_leading_thread(const void *row, int field)
{
	return cell_thread(*(const struct thread *const *)row, field);
}

#define PID_COLUMN(getter)                      \
	{                                       \
		"pid", NULL, getter, THREAD_PID \
	}
#define TID_COLUMN(getter)                                   \
	{                                                    \
		"tid", "TID", getter, THREAD_TID, .width = 7 \
	}
#define COMM_COLUMN(getter)                                                    \
	{                                                                      \
		"comm", "NAME", getter, THREAD_COMM, .left = true, .width = 15 \
	}
