/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The time that a thread spends getting memory back, and its pauses for dirtying too much. */
#pragma once

#include "bpf/kernel_objects.h"
#include "bpf/output.bpf.h"

enum { MAX_MEMORY_LEVELS = 16 };

/* The tightest limit on the thread's cgroup or above it, in pages. */
CORE_INLINE u64 memory_limit_pages(struct task_struct *task)
{
	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
		return 0;

	u64 group = kernel_word(ADDRESS_IN(task->cgroups) + OFFSET_OF(css_set, subsys) +
				sizeof(u64) *
					bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
	struct page_counter *counter = (void *)(group + OFFSET_OF(mem_cgroup, memory));
	u64 pages = NEVER;

	for (int level = 0; counter && level < MAX_MEMORY_LEVELS; level++) {
		u64 high = BPF_CORE_READ(counter, high);

		pages = min_u64(pages, min_u64(high ?: NEVER, BPF_CORE_READ(counter, max)));
		counter = BPF_CORE_READ(counter, parent);
	}
	return pages >> 40 ? 0 : pages;
}

/* The CPU time of a thread that is running. */
CORE_INLINE u64 cpu_time_ns(const struct slot *slot, u64 now_ns)
{
	return slot->exec_ns + sub_or_zero(now_ns, slot->clock.since_ns);
}

CORE_INLINE int reclaim_begin(void)
{
	struct slot *slot = FINDS_OBJECTS ? traced(bpf_get_current_task_btf()) : NULL;

	if (!slot)
		return 0;
	slot->reclaim_since_ns = now();
	slot->reclaim_mark_ns = cpu_time_ns(slot, slot->reclaim_since_ns);
	return 0;
}

/* Interrupts are on here, so the event cannot go into the CPU's ring. */
CORE_INLINE int reclaim_end(enum reclaim_kind kind)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct slot *slot = FINDS_OBJECTS ? traced(task) : NULL;

	if (!slot || !slot->reclaim_since_ns)
		return 0;

	u64 pages = kind == RECLAIM_LIMIT ? memory_limit_pages(task) : 0, now_ns = now();
	struct event_notice *notice = notice_begin(sizeof(*notice));

	if (notice) {
		notice->kind = NOTICE_EVENT;
		notice->event = (struct event){ .time_ns = now_ns,
						.tid = slot->tid,
						.cpu = task_cpu(task),
						.kind = EV_RECLAIM,
						.words = { 0 } };
		notice->event.reclaim.length_ns = now_ns - slot->reclaim_since_ns;
		notice->event.reclaim.limit_bytes = pages * setup.page_bytes;
		notice->event.reclaim.off_cpu_us =
			sub_or_zero(now_ns - slot->reclaim_since_ns,
				    sub_or_zero(cpu_time_ns(slot, now_ns), slot->reclaim_mark_ns)) /
			NS_PER_US;
		notice->event.reclaim.kind = kind;
		notice_commit(notice, false);
	}
	slot->reclaim_since_ns = 0;
	return 0;
}

#define RECLAIM_PROGRAMS(name, tracepoint, kind) \
	SEC("tp_btf/" #tracepoint "_end")        \
	int cause_##name##_end(u64 *ctx)         \
	{                                        \
		return reclaim_end(kind);        \
	}                                        \
	SEC("tp_btf/" #tracepoint "_begin")      \
	int cause_##name##_begin(u64 *ctx)       \
	{                                        \
		return reclaim_begin();          \
	}

RECLAIM_PROGRAMS(reclaim, mm_vmscan_direct_reclaim, RECLAIM_MACHINE)
RECLAIM_PROGRAMS(limit, mm_vmscan_memcg_reclaim, RECLAIM_LIMIT)
RECLAIM_PROGRAMS(compaction, mm_compaction, RECLAIM_COMPACTION)

/* The count of dirtied pages stays as it is during a pause, and is reset if there is none. */
CORE_INLINE u64 dirty_mark(struct task_struct *task, u64 blocks)
{
	return blocks << 32 | (u32)task->nr_dirtied;
}

SEC("tp_btf/balance_dirty_pages")
int cause_dirty_pages(u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct slot *slot = FINDS_OBJECTS ? traced(task) : NULL;

	if (slot)
		slot->dirty_mark = dirty_mark(task, task->nvcsw + 1);
	return 0;
}

/* The kernel sets the first flag only with pressure accounting, and the other with delay
 * accounting.
 */
CORE_INLINE bool task_waits_for_memory(struct task_struct *task)
{
	return (HAS_FIELD(task_struct, in_memstall) && BPF_CORE_READ_BITFIELD(task, in_memstall)) ||
	       (HAS_FIELD(task_struct, in_thrashing) && BPF_CORE_READ_BITFIELD(task, in_thrashing));
}

/* The reason for a block that is due to memory, or REASON_UNKNOWN. */
CORE_INLINE u8 memory_reason(struct task_struct *task, const struct slot *slot, u8 state)
{
	if (slot->reclaim_since_ns || task_waits_for_memory(task))
		return REASON_RECLAIM;
	if (state == STATE_IOWAIT && slot->dirty_mark == dirty_mark(task, task->nvcsw))
		return REASON_DIRTY_PAGES;
	return REASON_UNKNOWN;
}
