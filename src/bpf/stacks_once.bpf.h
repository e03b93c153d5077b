/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Stacks that are copied without trying to recognise them: samples, and the waits for objects. */
#pragma once

#include "bpf/stacks_copy.bpf.h"

/* After a burst of 512 new objects, 200 a second are described. */
#define OBJECTS_PERIOD_NS (5 * NS_PER_MS)
#define OBJECTS_AHEAD_NS (512 * OBJECTS_PERIOD_NS)

enum { RECENT_OBJECT_BITS = 8 };

/* The objects that have been described. The loader sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, u8);
} stack_objects SEC(".maps");

u64 stack_recent_objects[1 << RECENT_OBJECT_BITS]; /* some of them, to spare the lookup */
u64 stack_objects_budget_ns;

/*
 * Sends the current thread's user stack, after `chain_bytes` of kernel addresses, and returns its
 * site or 0. It is global so that the verifier walks it once.
 */
__attribute__((noinline)) int stack_take_once(u32 index, u32 kind, u64 object, u64 address)
{
	struct stack_scratch *scratch = SENDS(profile) || SENDS(object_sites)
						? bpf_map_lookup_elem(&stack_scratch, &index)
						: NULL;
	struct task_struct *task = bpf_get_current_task_btf();

	if (!scratch)
		return 0;
	stack_describe(scratch, index, task, now(), kind);
	scratch->copy.object = object;
	scratch->copy.address = address;
	scratch->place.user_base = scratch->copy.registers[REGISTER_SP];
	if (scratch->copy.has_user)
		stack_copy_user(scratch, stack_height(task, scratch->place.user_base));
	return stack_send(scratch, false) ? (int)scratch->copy.site : 0;
}

/* The scratch space at `index`, if `object` is still to be described and there is time for it. */
CORE_INLINE struct stack_scratch *stack_claim_object(u32 index, u64 object)
{
	u64 *recent =
		&stack_recent_objects[object * 0x9e3779b97f4a7c15ULL >> (64 - RECENT_OBJECT_BITS)];

	if (LIKELY(*recent == object))
		return NULL;
	if (bpf_map_lookup_elem(&stack_objects, &object)) {
		*recent = object;
		return NULL;
	}

	u64 now_ns = now(), budget_ns = max_u64(stack_objects_budget_ns, now_ns);

	if (budget_ns - now_ns > OBJECTS_AHEAD_NS)
		return NULL;
	stack_objects_budget_ns = budget_ns + OBJECTS_PERIOD_NS;
	return bpf_map_lookup_elem(&stack_scratch, &index);
}

CORE_INLINE void stack_note_object(u64 object)
{
	u8 described = 1;

	bpf_map_update_elem(&stack_objects, &object, &described, BPF_ANY);
}

/*
 * Has user space define TEXT_OBJECT_SITE for `object` from the current thread's user stack, and
 * TEXT_OBJECT if a global variable lies at `address` (which may be 0). Call it at any block, with
 * interrupts off: for an object that has been described it costs one comparison.
 */
CORE_INLINE void stack_name_object(u32 cpu, u64 object, u64 address)
{
	struct stack_scratch *scratch =
		SENDS(object_sites) ? stack_claim_object(cpu + 1, object) : NULL;

	if (!scratch)
		return;
	scratch->copy.chain_bytes = 0;
	scratch->copy.frame_chain_bytes = 0;
	if (stack_take_once(cpu + 1, COPY_CURRENT, object, address))
		stack_note_object(object);
}

/* The same for a thread that the task iterator found blocked. */
CORE_INLINE void stack_name_object_of_sleeper(struct task_struct *task, u64 object, u64 address)
{
	struct stack_scratch *scratch = SENDS(object_sites) ? stack_claim_object(0, object) : NULL;

	if (!scratch)
		return;
	stack_describe(scratch, 0, task, now(), COPY_SLEEPER);
	scratch->copy.chain_bytes = 0;
	scratch->copy.object = object;
	scratch->copy.address = address;
	if (stack_send(scratch, true))
		stack_note_object(object);
}

CORE_INLINE u32 stack_site_of_sample(void *ctx, u32 cpu)
{
	u32 index = cpu + 1, zero = 0;
	struct stack_scratch *scratch = bpf_map_lookup_elem(&stack_scratch, &index);
	struct stack_counters *counters = bpf_map_lookup_elem(&stack_counters, &zero);

	if (!is_set(scratch) || !is_set(counters))
		return 0;
	stack_take_chains(ctx, scratch);

	u32 site = (u32)stack_take_once(index, COPY_SAMPLE, 0, 0);

	counters->lost_samples += !site;
	return site ?: SITE_BUFFER_FULL;
}

/* The CPU clock's timer runs with interrupts off, like all that write to a CPU's ring. */
SEC("perf_event")
int sample_cpu(void *ctx)
{
	struct slot *slot = SENDS(profile) ? traced(bpf_get_current_task_btf()) : NULL;
	u32 cpu = bpf_get_smp_processor_id();
	struct event_ring *ring = is_set(slot) ? ring_of(cpu) : NULL;
	struct event *event = is_set(ring) ? event_begin(ring, cpu, EV_PROFILE, now()) : NULL;

	if (!event)
		return 0;
	event->tid = slot->tid;
	event->profile.stack = stack_site_of_sample(ctx, cpu);
	event_commit(ring);
	return 0;
}
