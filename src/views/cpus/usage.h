/* What each CPU did: who ran on it, who waited for it, who left it idle, and its interrupts. */
#pragma once

#include "model/model.h"

struct thread_share {
	const struct thread *thread;
	u64 time_ns;
	u64 count;
};

typedef VEC(struct thread_share) share_vec;

struct irq_share {
	u16 cpu;
	u16 number;
	bool soft;
	u64 time_ns;
	u64 count;
};

/* The first four times add up to the window. A time that the source cannot tell is UNKNOWN_NS. */
struct cpu_row {
	u16 cpu;
	u64 window_ns;
	u64 busy_ns; /* with a filter, only by the selected threads */
	u64 idle_ns;
	u64 untraced_ns; /* idle, or running something that was not selected */
	u64 unknown_ns;
	u64 waiting_ns; /* summed over the threads on its run queue, throttled ones apart */
	u64 hardirq_ns; /* these two overlap the first four */
	u64 softirq_ns;
	u64 switches;
	/* Largest first: */
	share_vec occupants;  /* running time and slices */
	share_vec idle_after; /* idle time that followed each thread's leaving, and how often */
	VEC(struct irq_share) irqs;
};

struct cpu_usage_result {
	bool whole; /* every task was traced and selected, so idle time is known */
	VEC(struct cpu_row) cpus;
};

/* Watches `model`. Free it after the last event. */
struct cpu_usage *cpu_usage_new(struct model *model);
void cpu_usage_free(struct cpu_usage *usage);

/* After model_finish. `cpus` chooses the rows; an empty list chooses all. */
struct cpu_usage_result cpu_usage_result_of(struct cpu_usage *usage, const u32_vec *cpus);
void cpu_usage_result_free(struct cpu_usage_result *result);
