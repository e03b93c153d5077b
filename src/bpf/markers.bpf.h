/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The program behind every uprobe. It runs with interrupts on and can be preempted, so it may not
 * write to a CPU's event ring, and has a ring buffer of its own.
 */
#pragma once

#include "bpf/maps.bpf.h"
#include "bpf/markers_shared.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, PROBE_HITS_BYTES);
} probe_hits SEC(".maps");

u32 lost_probe_hits;

SEC("uprobe")
int on_probe(void *ctx)
{
	struct slot *slot = traced(bpf_get_current_task_btf());

	if (!slot)
		return 0;

	struct probe_hit hit = { .time_ns = now(),
				 .tid = slot->tid,
				 .cookie = bpf_get_attach_cookie(ctx),
				 .lost = lost_probe_hits,
				 .cpu = bpf_get_smp_processor_id() };
	/* Waking the reader disturbs the program, so it is done only as the buffer fills. */
	bool filling = bpf_ringbuf_query(&probe_hits, BPF_RB_AVAIL_DATA) >
		       bpf_ringbuf_query(&probe_hits, BPF_RB_RING_SIZE) / 4;

	if (window_holds(&control.window, hit.time_ns) &&
	    bpf_ringbuf_output(&probe_hits, &hit, sizeof(hit),
			       filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&lost_probe_hits, 1);
	return 0;
}
