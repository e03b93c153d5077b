#include "capture/proc/ledger.h"

/*
 * The most that is carried from one interval to the next, which covers a tick and a poll that was
 * held up. The rest is time that the hypervisor stole, for which no counter will ever catch up.
 */
#define MAX_CARRY_NS ((s64)(100 * NS_PER_MS))

static u64 positive(s64 ns)
{
	return ns > 0 ? (u64)ns : 0;
}

static s64 carry(s64 ns)
{
	return ns > MAX_CARRY_NS ? MAX_CARRY_NS : ns < -MAX_CARRY_NS ? -MAX_CARRY_NS : ns;
}

void ledger_open(struct ledger *ledger, const struct reading *first, bool blind_to_waits)
{
	*ledger = (struct ledger){
		.last = *first,
		.waited_before = first->active,
		.blind_to_waits = blind_to_waits,
	};
}

u64 ledger_unbooked_ns(const struct ledger *ledger, const struct reading *now)
{
	const struct task_times *before = &ledger->last.times;

	return positive(ledger->cpu_owed_ns + (s64)(now->times.cpu_ns - before->cpu_ns)) +
	       positive(ledger->wait_owed_ns +
			(s64)(now->times.run_delay_ns - before->run_delay_ns));
}

/* A change of thread behind the id, as in an exec by another than the leader, can lower them. */
static bool continues(const struct reading *before, const struct reading *now)
{
	return now->times.cpu_ns >= before->times.cpu_ns &&
	       now->times.run_delay_ns >= before->times.run_delay_ns &&
	       now->times.arrivals >= before->times.arrivals &&
	       now->switches.voluntary >= before->switches.voluntary &&
	       now->switches.involuntary >= before->switches.involuntary &&
	       now->switches.migrations >= before->switches.migrations;
}

/* Where the part of an interval belongs that the counters do not cover. */
static u8 state_of_rest(const struct ledger *ledger, const struct reading *now)
{
	const struct reading *before = &ledger->last;
	bool ran = now->times.cpu_ns != before->times.cpu_ns;
	bool switched = now->switches.involuntary != before->switches.involuntary ||
			now->times.arrivals != before->times.arrivals;

	if (ledger->blind_to_waits)
		return ran || before->active || now->active ? STATE_UNKNOWN : STATE_BLOCKED;
	if (!before->active || !now->active ||
	    now->switches.voluntary != before->switches.voluntary)
		return STATE_BLOCKED;
	return !switched && (ran || ledger->on_cpu) ? STATE_RUNNING : STATE_RUNNABLE;
}

static void count_switches(struct ledger *ledger, const struct reading *now)
{
	const struct task_switches *before = &ledger->last.switches;
	struct totals *totals = &ledger->totals;

	totals->voluntary += now->switches.voluntary - before->voluntary;
	totals->involuntary += now->switches.involuntary - before->involuntary;
	totals->migrations += now->switches.migrations - before->migrations;
	ledger->arrivals += now->times.arrivals - ledger->last.times.arrivals;
	/* A slice that began before the window has no arrival in it. */
	totals->slices = max_u64(max_u64(ledger->arrivals, totals->voluntary + totals->involuntary),
				 totals->state_ns[STATE_RUNNING] > 0);
}

static u64 take(u64 *from_ns, u64 wanted_ns)
{
	u64 taken_ns = min_u64(*from_ns, wanted_ns);

	*from_ns -= taken_ns;
	return taken_ns;
}

/* Takes back what was booked for want of a counter, now that the counters claim it. */
static u64 reclaim(struct ledger *ledger, u64 wanted_ns)
{
	u64 *state_ns = ledger->totals.state_ns;
	u64 taken_ns = take(&state_ns[STATE_RUNNABLE],
			    min_u64(wanted_ns, positive(-ledger->wait_owed_ns)));

	ledger->wait_owed_ns += (s64)taken_ns;
	return taken_ns + take(&state_ns[STATE_BLOCKED], wanted_ns - taken_ns);
}

void ledger_book(struct ledger *ledger, const struct reading *now, u64 length_ns)
{
	const struct task_times *before = &ledger->last.times;
	u64 *state_ns = ledger->totals.state_ns;

	if (!continues(&ledger->last, now))
		return ledger_skip(ledger, now, length_ns);

	u8 rest = state_of_rest(ledger, now);
	u64 excess_ns = sub_or_zero(ledger_unbooked_ns(ledger, now), length_ns);

	ledger->kernel_cpu_ns += now->times.cpu_ns - before->cpu_ns;
	ledger->cpu_owed_ns += (s64)(now->times.cpu_ns - before->cpu_ns);
	ledger->wait_owed_ns += (s64)(now->times.run_delay_ns - before->run_delay_ns);
	length_ns += reclaim(ledger, excess_ns);

	u64 cpu_ns =
		take(&length_ns, rest == STATE_RUNNING ? NEVER : positive(ledger->cpu_owed_ns));
	u64 wait_ns =
		take(&length_ns, rest == STATE_RUNNABLE ? NEVER : positive(ledger->wait_owed_ns));

	state_ns[STATE_RUNNING] += cpu_ns;
	state_ns[STATE_RUNNABLE] += wait_ns;
	state_ns[rest] += length_ns;
	ledger->cpu_owed_ns = carry(ledger->cpu_owed_ns - (s64)cpu_ns);
	ledger->wait_owed_ns -= (s64)wait_ns;
	if (now->times.arrivals != before->arrivals) {
		/* Of the waits booked ahead, only one that began in this interval is still open. */
		s64 open_ns = ledger->wait_owed_ns < 0 ? (s64)wait_ns : 0;

		ledger->wait_owed_ns = carry(ledger->wait_owed_ns + open_ns) - open_ns;
		if (ledger->waited_before && ledger->wait_owed_ns > 0)
			ledger->wait_owed_ns = 0;
		ledger->waited_before = false;
	}
	ledger->on_cpu = rest == STATE_RUNNING;
	count_switches(ledger, now);
	ledger->last = *now;
}

void ledger_skip(struct ledger *ledger, const struct reading *now, u64 length_ns)
{
	ledger->totals.state_ns[STATE_UNKNOWN] += length_ns;
	ledger->last = *now;
	ledger->cpu_owed_ns = ledger->wait_owed_ns = 0;
	ledger->on_cpu = false;
	ledger->waited_before = now->active;
}
