/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The programs' side of futex_shared.h. */
#pragma once

#include "bpf/futex_shared.h"
#include "bpf/names.bpf.h"
#include "bpf/stacks_once.bpf.h"
#include "bpf/syscall.bpf.h"

/* The loader sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, struct known_thread);
} known_threads SEC(".maps");

CORE_INLINE void futex_read(const struct futex_wait *wait, u64 address, void *to, u32 size)
{
	bpf_probe_read_user(to, size, (void *)address);
}

CORE_INLINE struct known_thread futex_find_thread(const struct futex_wait *wait, u64 key)
{
	struct known_thread *thread = bpf_map_lookup_elem(&known_threads, &key);

	return thread ? *thread : (struct known_thread){ 0 };
}

CORE_INLINE u64 process_key(struct task_struct *task)
{
	return hash_mix(task->group_leader->start_time + task->self_exec_id, task->tgid);
}

/* Its pid namespace, or 0 if that is the loader's. */
CORE_INLINE u64 task_inner_namespace(struct task_struct *task)
{
	u32 level = task->thread_pid->level;
	u64 namespace = 0;

	if (level > control.namespace_level)
		pid_number((void *)ADDRESS_IN(task->thread_pid), level, &namespace);
	return namespace;
}

/* Makes a selected thread known to those that join it or wait for its locks. */
CORE_INLINE void futex_register_thread(struct task_struct *task, u32 tid)
{
	struct known_thread thread = { tid, task_inner_tid(task) ?: tid };
	u64 exit_word = ADDRESS_IN(task->clear_child_tid), namespace = task_inner_namespace(task);
	u64 key = hash_mix(process_key(task), exit_word);

	if (exit_word)
		bpf_map_update_elem(&known_threads, &key, &thread, BPF_ANY);
	key = hash_mix(namespace, thread.inner_tid);
	if (namespace)
		bpf_map_update_elem(&known_threads, &key, &thread, BPF_ANY);
}

CORE_INLINE void futex_wait_of(struct futex_wait *wait, struct task_struct *task, u8 class)
{
	struct pt_regs *regs = task_registers(task);
	u64 second = CALL_ARGUMENT_2(regs), third = CALL_ARGUMENT_3(regs),
	    fourth = CALL_ARGUMENT_4(regs);

	wait->address = CALL_ARGUMENT_1(regs);
	wait->stack_pointer = regs->sp;
	wait->process = process_key(task);
	wait->family = hash_mix(task->mm->start_stack, task->mm->start_code);
	wait->namespace = task_inner_namespace(task);
	wait->operation = class == CALL_FUTEX ? second : fourth & FUTEX_IS_PRIVATE;
	wait->value = class == CALL_FUTEX ? third : second;
	wait->timed = class != CALL_FUTEX || fourth;
}

CORE_INLINE void futex_name(struct task_struct *task, const struct futex_use *use)
{
	struct object_name *name = name_begin(use->object, NAME_FUTEX, use->address);

	if (name) {
		name->pid = task_tid(task->group_leader);
		notice_commit(name, false);
	}
}

/* Fills in the object of the current thread's `block`, which still describes its previous one. */
CORE_INLINE void futex_describe(struct task_struct *task, struct last_block *block)
{
	struct futex_wait wait;

	futex_wait_of(&wait, task, block->class);

	struct futex_use use = futex_use_of(&wait);
	u64 lock = object_of(OBJECT_LOCK, use.object >> 48, use.object);

	/* A known mutex has no owner for a moment as it changes hands. */
	if (wait.value == MUTEX_CONTENDED &&
	    ((use.may_be_lock && block->woken_from == use.object) || object_recall(lock)))
		use.object = lock;
	block->woken_from = 0;
	block->may_be_lock = use.may_be_lock;
	block->object = use.object;
	block->holder_tid = use.holder_tid;
	futex_name(task, &use);
	stack_name_object(bpf_get_smp_processor_id(), use.object, use.address);
}
