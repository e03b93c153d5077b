/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The least that any BPF tracer of the scheduler can cost. */
#define SEC(name) __attribute__((section(name), used))

SEC("tp_btf/sched_switch") int on_switch(void *context)
{
	return 0;
}

SEC("tp_btf/sched_waking") int on_waking(void *context)
{
	return 0;
}

SEC("license") char LICENSE[] = "Dual MIT/GPL";
