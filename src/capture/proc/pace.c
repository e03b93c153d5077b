#include "capture/proc/pace.h"

#include <errno.h>
#include <sys/timerfd.h>

#include "base/clock.h"

enum { LEAST_REST_FACTOR = 10 };

struct pace_rule {
	u64 shortest_ns;
	u64 longest_ns;
	u64 polls_per_run; /* between those, the period is the time so far over this */
	u64 rest_factor;   /* it grows to this many times what a poll costs, */
	u64 tolerable_ns;  /* but past this only as far as it must */
};

static const struct pace_rule for_command = { 4 * NS_PER_MS, 50 * NS_PER_MS, 250, 20,
					      100 * NS_PER_MS };
static const struct pace_rule for_attach = { 10 * NS_PER_MS, NS_PER_S, 50, 50, NS_PER_S };
static const struct pace_rule for_monitor = { NS_PER_S, NS_PER_S, 1, 500, NEVER };

struct error *pace_init(struct pace *pace, const struct capture_request *request)
{
	*pace = (struct pace){
		.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
		.fixed_ns = request->poll_ns,
		.snapshot_ns = request->interval_ns,
		.rule = request->interval_ns ? &for_monitor : &for_attach,
	};
	if (request->selection.command_pid)
		pace->rule = &for_command;
	return pace->fd < 0 ? error_errno(errno, "cannot create a timer") : NULL;
}

void pace_deinit(struct pace *pace)
{
	cleanup_fd(&pace->fd);
}

/* Setting the timer also makes its descriptor quiet. */
static void set_due(struct pace *pace, u64 due_ns)
{
	struct itimerspec when = { .it_value = clock_timespec(due_ns == NEVER ? 0 : due_ns) };

	pace->due_ns = due_ns;
	timerfd_settime(pace->fd, TFD_TIMER_ABSTIME, &when, NULL);
}

static u64 period_ns(const struct pace *pace, u64 now_ns, u64 cost_ns)
{
	const struct pace_rule *rule = pace->rule;
	u64 period = (now_ns - pace->start_ns) / rule->polls_per_run;

	period = min_u64(max_u64(period, rule->shortest_ns), rule->longest_ns);
	period = max_u64(period, min_u64(cost_ns * rule->rest_factor, rule->tolerable_ns));
	period = max_u64(period, cost_ns * LEAST_REST_FACTOR);
	/* A snapshot is a poll, so none is needed just before one. */
	if (pace->snapshot_ns && 2 * period > pace->snapshot_ns)
		return max_u64(period, 2 * pace->snapshot_ns);
	/* A steady period could fall in step with a thread's own, and bias the samples. */
	return period * 3 / 4 + now_ns * 2654435761U % (period / 2 + 1);
}

static void schedule(struct pace *pace, u64 cost_ns)
{
	u64 now_ns = clock_now_ns();

	if (pace->fixed_ns)
		set_due(pace, max_u64(pace->last_ns + pace->fixed_ns, now_ns + cost_ns));
	else
		set_due(pace, now_ns + period_ns(pace, now_ns, cost_ns));
}

void pace_start(struct pace *pace, u64 start_ns)
{
	pace->start_ns = pace->last_ns = start_ns;
	schedule(pace, 0);
}

u64 pace_begin_poll(struct pace *pace, u64 now_ns)
{
	u64 elapsed_ns = sub_or_zero(now_ns, pace->last_ns);

	pace->last_ns += elapsed_ns;
	pace->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	pace->polls++;
	return elapsed_ns;
}

void pace_end_poll(struct pace *pace)
{
	u64 cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - pace->cpu_ns;

	/* A poll that finds many new threads costs far more than the next one will. */
	schedule(pace, min_u64(cost_ns, pace->cost_ns));
	pace->cost_ns = cost_ns;
}

void pace_stop(struct pace *pace)
{
	set_due(pace, NEVER);
}

u64 pace_mean_ns(const struct pace *pace)
{
	return (pace->last_ns - pace->start_ns) / max_u64(pace->polls, 1);
}
