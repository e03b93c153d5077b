/* Divides a row's running time into user, system, interrupts and steal. */
#include "analysis/rows.h"

/* The kernel samples user and system time at its ticks. This is five of them at 250 Hz. */
#define LEAST_SAMPLED_NS (20 * NS_PER_MS)

static u64 known_or_zero(u64 ns)
{
	return ns == UNKNOWN_NS ? 0 : ns;
}

static u64 at_most(u64 ns, u64 limit_ns)
{
	return ns == UNKNOWN_NS ? ns : min_u64(ns, limit_ns);
}

static u64 sum_if_known(u64 a, u64 b)
{
	return a == UNKNOWN_NS || b == UNKNOWN_NS ? UNKNOWN_NS : a + b;
}

/* As the kernel does for getrusage, scales the samples to the time that is known exactly. */
static void divide_own_time(struct summary_row *row)
{
	u64 own_ns = row->totals.state_ns[STATE_RUNNING] - known_or_zero(row->irq_ns) -
		     known_or_zero(row->steal_ns);
	unsigned __int128 user_ns = row->split.user_ns, sampled_ns = user_ns + row->split.system_ns;

	row->user_ns = row->system_ns = UNKNOWN_NS;
	/* A thread that runs in step with the tick can escape most samples. */
	if (user_ns == UNKNOWN_NS || (own_ns && sampled_ns < max_u64(LEAST_SAMPLED_NS, own_ns / 2)))
		return;
	row->user_ns = own_ns ? (u64)(user_ns * own_ns / sampled_ns) : 0;
	row->system_ns = own_ns - row->user_ns;
}

void running_parts_divide(struct summary_row *row)
{
	u64 running_ns = row->totals.state_ns[STATE_RUNNING];

	/* Time that is stolen during an interrupt is in both counts. */
	row->steal_ns = at_most(row->split.steal_ns, running_ns);
	row->irq_ns = at_most(row->irq_ns, running_ns - known_or_zero(row->steal_ns));
	row->reclaim_ns = at_most(row->reclaim_ns, running_ns);
	divide_own_time(row);
}

void running_parts_merge(struct summary_row *group, const struct summary_row *row)
{
	bool is_first = group->threads == row->threads;
	struct cpu_split *split = &group->split;

	if (is_first || split->user_ns == UNKNOWN_NS) {
		split->user_ns = row->split.user_ns;
		split->system_ns = row->split.system_ns;
	} else if (row->split.user_ns != UNKNOWN_NS) {
		split->user_ns += row->split.user_ns;
		split->system_ns += row->split.system_ns;
	}
	group->irq_ns = sum_if_known(group->irq_ns, row->irq_ns);
	group->steal_ns = split->steal_ns = sum_if_known(group->steal_ns, row->steal_ns);
	group->reclaim_ns = sum_if_known(group->reclaim_ns, row->reclaim_ns);
	/* Threads that each have too few samples may have enough together. */
	divide_own_time(group);
}
