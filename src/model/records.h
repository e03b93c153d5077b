/*
 * The finished records that the model gives out. All are clipped to the window, and are borrowed
 * for the length of a call. Views work from these alone, which is why they agree with each other.
 */
#pragma once

#include "core/event.h"

struct thread;

/* The part of a wait that was spent on one run queue. It starts where the piece before it ends. */
struct wait_piece {
	u64 end_ns;
	u16 cpu;
};

/* One unbroken wait for a CPU. Its throttled part is exact in length, and is placed first. */
struct wait {
	u64 start_ns;
	u64 end_ns;
	u64 throttled_ns;
	const struct wait_piece *pieces; /* they cover the time after the throttled part */
	u32 piece_count;
	u32 stack;	    /* where the thread left the CPU */
	struct waker waker; /* who began it; the kind is WAKER_UNKNOWN if it was preempted */
	u16 cpu;	    /* where it ended */
	u8 state;	    /* the runnable state of the part that was not throttled */
	bool open;	    /* it has not ended, or had not when the window or tracing did */
};

/*
 * One stay in a blocked state. A futex wait that times out is a timed sleep, which is how a JVM
 * sleeps. But a thread that has been seen to try a futex again after each timeout until another
 * thread wakes it, as on Python's GIL, is waiting for that futex during its later timeouts too.
 */
struct block {
	u64 start_ns;
	u64 end_ns;
	u64 first_try_ns; /* the start of the timeouts that led up to it, or else `start_ns` */
	u64 object;	  /* what it waited for (core/object.h), or 0 */
	u64 ready;	  /* in poll or epoll, the object that ended the wait, or 0 */
	u32 holder_tid;	  /* who had the lock when the block began, or TID_NONE */
	u32 stack;
	u32 waker_stack;
	struct waker waker; /* who ended it; the kind is WAKER_UNKNOWN if nobody was seen to */
	u8 state;
	u8 reason;	  /* the final one */
	bool timed_futex; /* a timed sleep that was a futex wait */
	bool open; /* what it waited for had not come when the window ended or it was killed */
};

/* A thread leaves a CPU. */
struct slice {
	u64 time_ns;
	u64 run_ns;	   /* up to `time_ns`; UNKNOWN_NS if its arrival was not seen */
	u64 irq_ns;	   /* the part of that in interrupt handlers; 0 without FEATURE_IRQS */
	const u64 *gap_ns; /* by state, its time off the CPU before this slice */
	u16 cpu;
	enum state state; /* that it leaves in */
	u8 reason;	  /* as far as is known yet: the block has the final one */
	u32 stack;
	u64 object;
	u32 next_tid;
};

/*
 * An unbroken part of one run of an interrupt handler. The parts on a CPU never overlap: a softirq
 * is split by a hardware interrupt, and by a switch, since it stops and goes on with its task.
 */
struct irq {
	u64 start_ns;
	u64 end_ns;
	struct thread *thread; /* the traced thread whose running time it took, or NULL */
	u16 cpu;
	u16 number;
	bool soft;
	bool last; /* the handler returned */
};

/* A thread gets a CPU. The block and the wait before it have been delivered. */
struct arrival {
	u64 time_ns;
	u16 cpu;
	u16 previous_cpu; /* or CPU_NONE */
};

/* Time in one state on one CPU. A thread's spans tile its wall time, and come in order. */
struct thread_span {
	u64 start_ns;
	u64 end_ns;
	enum state state;
	u16 cpu;		   /* where it ran or queued; for a block, where it last ran */
	u32 stack;		   /* for blocked and runnable spans */
	const struct wait *wait;   /* that a runnable span is part of; otherwise NULL */
	const struct block *block; /* that a blocked span is; otherwise NULL */
	bool cut; /* ended by the end of the window or of tracing, not by the scheduler */
};

/* Who held a CPU. A CPU's spans tile the window, and come after the interrupts inside them. */
struct cpu_span {
	u64 start_ns;
	u64 end_ns;
	u16 cpu;
	u32 tid;	       /* may be TID_IDLE, TID_FOREIGN or TID_NONE */
	struct thread *thread; /* NULL for those three */
	enum cpu_certainty {
		CPU_CERTAIN, /* `tid` held the CPU throughout */
		/*
		 * Switches between untraced tasks were not sent, and `tid` is only the last holder.
		 * With FEATURE_CPU_OWNERS it held the CPU whenever a traced thread waited there in
		 * this span.
		 */
		CPU_UNTRACED,
		CPU_UNKNOWN, /* lost or missing events, or before the first */
	} certainty;
};

/*
 * A subscriber: embed it and set the callbacks needed before model_observe. They fire for all
 * traced threads, selected or not, and only inside the window. A block and the wait after it come
 * at the next arrival. For one switch the order is: irq, cpu_span, the previous thread's span and
 * slice, then the next thread's block and wait, each followed by its spans, and its arrival.
 */
struct observer {
	/* A wait that is too short for the clock comes too, with no length and no span. */
	void (*wait)(struct observer *self, struct thread *thread, const struct wait *wait);
	void (*block)(struct observer *self, struct thread *thread, const struct block *block);
	void (*slice)(struct observer *self, struct thread *thread, const struct slice *slice);
	void (*irq)(struct observer *self, const struct irq *irq);
	void (*span)(struct observer *self, struct thread *thread, const struct thread_span *span);
	void (*arrival)(struct observer *self, struct thread *thread,
			const struct arrival *arrival);
	void (*cpu_span)(struct observer *self, const struct cpu_span *span);
	/* Every wakeup, also of a thread that is not blocked, before model_present shows it. */
	void (*wakeup)(struct observer *self, struct thread *thread, const struct event *event);
	/* Likewise every migration, with its cause filled in. */
	void (*migration)(struct observer *self, struct thread *thread, const struct event *event);
	/* Each event that is not the scheduler's or an interrupt's, also outside the window. */
	void (*event)(struct observer *self, const struct event *event);
	/* The thread's last span has been delivered. Not sent for threads alive at the end. */
	void (*ended)(struct observer *self, struct thread *thread);
	/* The thread is about to be freed and its index reused. */
	void (*forget)(struct observer *self, struct thread *thread);
};
