/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Copies a thread's registers and stack to user space. */
#pragma once

#include "bpf/output.bpf.h"
#include "bpf/stacks_shared.h"

enum {
	STACK_OF_USER = 1 << 8, /* BPF_F_USER_STACK */
	STACK_CHUNK = 4096,
	STACK_LARGEST = 64 << 20,
	STACK_BYTES_IF_UNBOUNDED = 16384,
	STACK_CHAIN_BYTES = STACK_KERNEL_FRAMES * sizeof(u64),
};

/*
 * A thread at a switch. It is kept in a map, where the verifier does not follow its values: so
 * pointers become plain numbers, and the paths through a loop soon look alike.
 */
struct stack_place {
	u64 now_ns;
	u64 key;
	u64 kernel_base; /* the tracepoint's arguments, which lie on the thread's kernel stack */
	u64 kernel_top;
	u64 user_base;
	u64 user_size;
	u32 fallback;  /* the site to take if there can be no copy, or 0 */
	bool certain;  /* of that */
	bool ordinary; /* a user thread that sleeps or is preempted */
};

struct stack_scratch {
	struct stack_place place;
	u64 copies;
	struct known_stack fresh;
	struct stack_copy copy;
	u8 data[STACK_CHAIN_BYTES + STACK_KERNEL_BYTES + STACK_USER_BYTES + STACK_CHUNK];
};

/* The loader sets the sizes. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} stack_copies SEC(".maps");

/* One for the task iterator, then one per CPU: too big for a per-CPU map. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(u32));
	__uint(value_size, sizeof(struct stack_scratch));
} stack_scratch SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct stack_counters);
} stack_counters SEC(".maps");

CORE_INLINE const u64 *stack_registers(struct task_struct *task)
{
	return (const u64 *)bpf_task_pt_regs(task);
}

/* The bytes above `sp`, as a stack ends below its thread pointer; 0 on any other stack. */
CORE_INLINE u64 stack_height(struct task_struct *task, u64 sp)
{
#ifdef __TARGET_ARCH_arm64
	u64 tls = task->thread.uw.tp_value;
#else
	u64 tls = task->thread.fsbase;
#endif
	u64 height = min_u64(tls - sp, task->mm->start_stack + sizeof(u64) - sp);

	return height < STACK_LARGEST ? height : 0;
}

/* Page by page: an untouched page in the middle reads as zeroes, and must not end the copy. */
CORE_INLINE void stack_copy_user(struct stack_scratch *scratch, u64 height)
{
	struct stack_place *place = &scratch->place;
	struct stack_copy *copy = &scratch->copy;

	place->user_size = height ? min_u64(height, STACK_USER_BYTES) : STACK_BYTES_IF_UNBOUNDED;
	for (int i = 0; i <= STACK_USER_BYTES / STACK_CHUNK; i++) {
		barrier();

		u64 from = place->user_base + copy->user_bytes;
		u64 chunk = min_u64(STACK_CHUNK - from % STACK_CHUNK,
				    place->user_size - copy->user_bytes);
		u64 to = (u64)copy->chain_bytes + copy->kernel_bytes + copy->user_bytes;

		__asm__ volatile("" : "+r"(chunk), "+r"(to)); /* keeps the checks below */
		if (!chunk || chunk > STACK_CHUNK || to > sizeof(scratch->data) - STACK_CHUNK)
			break;
		if (bpf_probe_read_user(scratch->data + to, chunk, (void *)from) && !height)
			break;
		copy->user_bytes += chunk;
	}
}

/* `index` is that of `scratch`, and keeps its numbers apart from the others'. */
CORE_INLINE void stack_describe(struct stack_scratch *scratch, u32 index, struct task_struct *task,
				u64 now_ns, u8 kind)
{
	struct stack_copy *copy = &scratch->copy;
	u64 number = scratch->copies++ * (setup.cpus + 1) + index;

	copy->time_ns = now_ns;
	copy->kind = kind;
	copy->key = 0;
	copy->object = 0;
	copy->address = 0;
	copy->site = SITE_FIRST_COPY + number % (SITE_IS_STACK - SITE_FIRST_COPY);
	copy->pid = task_tid(task->group_leader);
	copy->tid = task_tid(task);
	copy->switches = task_switches(task);
	copy->in_exec = BPF_CORE_READ_BITFIELD(task, in_execve);
	copy->before_exec = task->flags & PF_FORKNOEXEC;
	bpf_probe_read_kernel(copy->registers, (REGISTER_LAST + 1) * sizeof(u64),
			      stack_registers(task));
	/* An io_uring worker has memory, but never was in user mode. */
	copy->has_user = task->mm && copy->registers[REGISTER_IP];
	copy->kernel_bytes = 0;
	copy->user_bytes = 0;
}

/* The current thread's return addresses, as far as the kernel's own unwinders find them. */
CORE_INLINE void stack_take_chains(void *ctx, struct stack_scratch *scratch)
{
	struct stack_copy *copy = &scratch->copy;
	long bytes = bpf_get_stack(ctx, scratch->data, STACK_CHAIN_BYTES, 0);

	copy->chain_bytes = bytes > 0 ? bytes : 0;
	bytes = bpf_get_stack(ctx, copy->frame_chain, sizeof(copy->frame_chain), STACK_OF_USER);
	copy->frame_chain_bytes = bytes > 0 ? bytes : 0;
}

CORE_INLINE bool stack_send(struct stack_scratch *scratch, bool urgent)
{
	const struct stack_copy *copy = &scratch->copy;
	u64 size = sizeof(*copy) + (u64)copy->chain_bytes + copy->kernel_bytes + copy->user_bytes;
	u64 level = bpf_ringbuf_query(&stack_copies, BPF_RB_RING_SIZE) / 16;
	u64 filled = bpf_ringbuf_query(&stack_copies, BPF_RB_AVAIL_DATA);

	urgent |= filled / level != (filled + size + sizeof(u64)) / level;
	__asm__ volatile("" : "+r"(size));
	return size <= sizeof(*copy) + sizeof(scratch->data) &&
	       !bpf_ringbuf_output(&stack_copies, &scratch->copy, size,
				   urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
