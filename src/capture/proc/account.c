#include "capture/proc/account.h"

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

void account_open(struct thread_account *account, const struct task_counters *first,
		  bool blind_to_waits)
{
	*account = (struct thread_account){
		.last = *first,
		.waited_before = first->active,
		.blind_to_waits = blind_to_waits,
	};
}

u64 account_pending_ns(const struct thread_account *account, const struct task_counters *now)
{
	const struct task_times *before = &account->last.times;

	return positive(account->cpu_owed_ns + (s64)(now->times.cpu_ns - before->cpu_ns)) +
	       positive(account->wait_owed_ns +
			(s64)(now->times.run_delay_ns - before->run_delay_ns));
}

/* The counters can fall when another thread calls exec and takes over the leader's id. */
static bool continues(const struct task_counters *before, const struct task_counters *now)
{
	return now->times.cpu_ns >= before->times.cpu_ns &&
	       now->times.run_delay_ns >= before->times.run_delay_ns &&
	       now->times.arrivals >= before->times.arrivals &&
	       now->switches.voluntary >= before->switches.voluntary &&
	       now->switches.involuntary >= before->switches.involuntary &&
	       now->switches.migrations >= before->switches.migrations;
}

/* The state for the part of an interval that the counters do not cover. */
static u8 state_of_rest(const struct thread_account *account, const struct task_counters *now)
{
	const struct task_counters *before = &account->last;
	bool ran = now->times.cpu_ns != before->times.cpu_ns;
	bool switched = now->switches.involuntary != before->switches.involuntary ||
			now->times.arrivals != before->times.arrivals;

	if (account->blind_to_waits)
		return ran || before->active || now->active ? STATE_UNKNOWN : STATE_BLOCKED;
	if (!before->active || !now->active ||
	    now->switches.voluntary != before->switches.voluntary)
		return STATE_BLOCKED;
	return !switched && (ran || account->on_cpu) ? STATE_RUNNING : STATE_RUNNABLE;
}

static void count_switches(struct thread_account *account, const struct task_counters *now)
{
	const struct task_switches *before = &account->last.switches;
	struct totals *totals = &account->totals;

	totals->voluntary += now->switches.voluntary - before->voluntary;
	totals->involuntary += now->switches.involuntary - before->involuntary;
	totals->migrations += now->switches.migrations - before->migrations;
	account->arrivals += now->times.arrivals - account->last.times.arrivals;
	/* A slice that began before the window has no arrival in it. */
	totals->slices =
		max_u64(max_u64(account->arrivals, totals->voluntary + totals->involuntary),
			totals->state_ns[STATE_RUNNING] > 0);
}

static u64 take(u64 *from_ns, u64 wanted_ns)
{
	u64 taken_ns = min_u64(*from_ns, wanted_ns);

	*from_ns -= taken_ns;
	return taken_ns;
}

/* Takes back time that was counted as waiting or blocked before the counters caught up. */
static u64 take_back(struct thread_account *account, u64 wanted_ns)
{
	u64 *state_ns = account->totals.state_ns;
	u64 taken_ns = take(&state_ns[STATE_RUNNABLE],
			    min_u64(wanted_ns, positive(-account->wait_owed_ns)));

	account->wait_owed_ns += (s64)taken_ns;
	return taken_ns + take(&state_ns[STATE_BLOCKED], wanted_ns - taken_ns);
}

void account_add(struct thread_account *account, const struct task_counters *now, u64 length_ns)
{
	const struct task_times *before = &account->last.times;
	u64 *state_ns = account->totals.state_ns;

	if (!continues(&account->last, now))
		return account_skip(account, now, length_ns);

	u8 rest = state_of_rest(account, now);
	u64 excess_ns = sub_or_zero(account_pending_ns(account, now), length_ns);

	account->kernel_cpu_ns += now->times.cpu_ns - before->cpu_ns;
	account->cpu_owed_ns += (s64)(now->times.cpu_ns - before->cpu_ns);
	account->wait_owed_ns += (s64)(now->times.run_delay_ns - before->run_delay_ns);
	length_ns += take_back(account, excess_ns);

	u64 cpu_ns =
		take(&length_ns, rest == STATE_RUNNING ? NEVER : positive(account->cpu_owed_ns));
	u64 wait_ns =
		take(&length_ns, rest == STATE_RUNNABLE ? NEVER : positive(account->wait_owed_ns));

	state_ns[STATE_RUNNING] += cpu_ns;
	state_ns[STATE_RUNNABLE] += wait_ns;
	state_ns[rest] += length_ns;
	account->cpu_owed_ns = carry(account->cpu_owed_ns - (s64)cpu_ns);
	account->wait_owed_ns -= (s64)wait_ns;
	if (now->times.arrivals != before->arrivals) {
		/* Of the waits counted early, only one that began in this interval is still open.
		 */
		s64 open_ns = account->wait_owed_ns < 0 ? (s64)wait_ns : 0;

		account->wait_owed_ns = carry(account->wait_owed_ns + open_ns) - open_ns;
		if (account->waited_before && account->wait_owed_ns > 0)
			account->wait_owed_ns = 0;
		account->waited_before = false;
	}
	account->on_cpu = rest == STATE_RUNNING;
	count_switches(account, now);
	account->last = *now;
}

void account_skip(struct thread_account *account, const struct task_counters *now, u64 length_ns)
{
	account->totals.state_ns[STATE_UNKNOWN] += length_ns;
	account->last = *now;
	account->cpu_owed_ns = account->wait_owed_ns = 0;
	account->on_cpu = false;
	account->waited_before = now->active;
}
