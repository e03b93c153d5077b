/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The sleeping kernel lock that a thread waits for, by the tracepoints that Linux has from 5.19. */
#pragma once

#include "bpf/files.bpf.h"

enum { OWNER_FLAGS = 7, OWNED_BY_READERS = 1 };

/*
 * By pid, where a clash only loses a name. These programs must not touch task storage, whose own
 * lock can be the contended one.
 */
struct lock_wait {
	u64 lock;
	u32 kernel_pid;
	u32 flags;
};

/* The loader sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct lock_wait);
} lock_waits SEC(".maps");

CORE_INLINE struct lock_wait *lock_wait_of(u32 kernel_pid)
{
	u32 index = kernel_pid % LOCK_WAITS;

	return FINDS_OBJECTS ? bpf_map_lookup_elem(&lock_waits, &index) : NULL;
}

SEC("tp_btf/contention_end")
int cause_lock_end(u64 *ctx)
{
	struct lock_wait *wait = lock_wait_of(bpf_get_current_pid_tgid());

	if (wait && wait->lock == ctx[0])
		wait->lock = 0;
	return 0;
}

SEC("tp_btf/contention_begin")
int cause_lock_begin(u64 *ctx)
{
	if (!FINDS_OBJECTS || (ctx[1] & CONTENDED_SPIN))
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct lock_wait *wait = task->bpf_storage ? lock_wait_of(task->pid) : NULL;

	if (wait)
		*wait = (struct lock_wait){ ctx[0], task->pid, ctx[1] };
	return 0;
}

/* A reader that took an rwsem may have left it long ago, so only a writer is believed. */
CORE_INLINE u64 lock_owner(u64 lock, u32 flags)
{
	u64 owner = 0;

	if (flags & CONTENDED_PERCPU)
		return 0;
	if (flags == CONTENDED_RT && HAS_FIELD(rt_mutex_base, owner))
		owner = kernel_word(lock + OFFSET_OF(rt_mutex_base, owner));
	else if (flags == CONTENDED_MUTEX && HAS_FIELD(mutex, owner))
		owner = kernel_word(lock + OFFSET_OF(mutex, owner));
	else if ((flags == CONTENDED_READ || flags == CONTENDED_WRITE) &&
		 HAS_FIELD(rw_semaphore, owner))
		owner = kernel_word(lock + OFFSET_OF(rw_semaphore, owner));
	if ((flags & (CONTENDED_READ | CONTENDED_WRITE)) && (owner & OWNED_BY_READERS))
		return 0;
	return owner & ~(u64)OWNER_FLAGS;
}

CORE_INLINE u32 lock_holder(u64 lock, u32 flags)
{
	struct task_struct *owner = (void *)lock_owner(lock, flags);
	struct pid *pid = BPF_CORE_READ(owner, thread_pid);
	u64 namespace;

	if (!pid || BPF_CORE_READ(pid, level) < control.namespace_level)
		return TID_NONE;

	u32 tid = pid_number(pid, control.namespace_level, &namespace);

	return namespace == control.namespace ? tid : TID_NONE;
}

/* If the lock lies inside an inode, that inode's page cache points back to it. */
CORE_INLINE void lock_name(struct object_name *name, u64 lock, struct task_struct *task)
{
	struct inode *inode = (void *)(lock - OFFSET_OF(inode, i_rwsem));

	if (lock == ADDRESS_IN(task->mm) + OFFSET_OF(mm_struct, mmap_lock)) {
		name->form = NAME_MMAP_LOCK;
	} else if (BPF_CORE_READ(inode, i_mapping, host) == inode) {
		struct dentry *dentry = dentry_of_inode(inode);

		name->form = NAME_INODE_LOCK;
		bpf_probe_read_kernel_str(name->text, NAME_BYTES,
					  BPF_CORE_READ(dentry, d_name.name));
	} else {
		bpf_snprintf(name->text, NAME_BYTES, (const char *)setup.symbol_format, &lock,
			     sizeof(lock));
	}
}

/* If the current thread waits for such a lock, that becomes the object of `block`. */
CORE_INLINE void lock_describe(struct task_struct *task, struct last_block *block)
{
	const struct lock_wait *entry = lock_wait_of(task->pid);
	struct lock_wait wait = entry ? *entry : (struct lock_wait){ 0 };

	if (!wait.lock || wait.kernel_pid != (u32)task->pid)
		return;
	block->object = object_of(OBJECT_KERNEL_LOCK, 0, hash_mix(wait.lock, 0));
	block->holder_tid = lock_holder(wait.lock, wait.flags);

	struct object_name *name = name_begin(block->object, NAME_KERNEL_LOCK, wait.flags);

	if (name) {
		lock_name(name, wait.lock, task);
		notice_commit(name, false);
	}
}
