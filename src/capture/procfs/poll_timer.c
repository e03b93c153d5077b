#include "capture/procfs/poll_timer.h"

#include <errno.h>
#include <sys/timerfd.h>

#include "base/clock.h"

enum { LEAST_REST_FACTOR = 10 };

struct poll_rate {
	u64 shortest_ns;
	u64 longest_ns;
	u64 polls_per_run; /* between those, the period is the time so far over this */
	u64 rest_factor;   /* it grows to this many times what a poll costs, */
	u64 tolerable_ns;  /* but past this only as far as it must */
};

static const struct poll_rate for_command = { 4 * NS_PER_MS, 50 * NS_PER_MS, 250, 20,
					      100 * NS_PER_MS };
static const struct poll_rate for_attach = { 10 * NS_PER_MS, NS_PER_S, 50, 50, NS_PER_S };
static const struct poll_rate for_monitor = { NS_PER_S, NS_PER_S, 1, 500, NEVER };

struct error *poll_timer_init(struct poll_timer *timer, const struct capture_request *request)
{
	*timer = (struct poll_timer){
		.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
		.fixed_ns = request->poll_ns,
		.snapshot_ns = request->interval_ns,
		.rule = request->interval_ns ? &for_monitor : &for_attach,
	};
	if (request->selection.command_pid)
		timer->rule = &for_command;
	return timer->fd < 0 ? error_errno(errno, "cannot create a timer") : NULL;
}

void poll_timer_deinit(struct poll_timer *timer)
{
	cleanup_fd(&timer->fd);
}

/* Setting the timer also makes its descriptor quiet. */
static void set_due(struct poll_timer *timer, u64 due_ns)
{
	struct itimerspec when = { .it_value = clock_timespec(due_ns == NEVER ? 0 : due_ns) };

	timer->due_ns = due_ns;
	timerfd_settime(timer->fd, TFD_TIMER_ABSTIME, &when, NULL);
}

static u64 period_ns(const struct poll_timer *timer, u64 now_ns, u64 cost_ns)
{
	const struct poll_rate *rule = timer->rule;
	u64 period = (now_ns - timer->start_ns) / rule->polls_per_run;

	period = min_u64(max_u64(period, rule->shortest_ns), rule->longest_ns);
	period = max_u64(period, min_u64(cost_ns * rule->rest_factor, rule->tolerable_ns));
	period = max_u64(period, cost_ns * LEAST_REST_FACTOR);
	/* A snapshot is a poll, so none is needed just before one. */
	if (timer->snapshot_ns && 2 * period > timer->snapshot_ns)
		return max_u64(period, 2 * timer->snapshot_ns);
	/* A steady period could fall in step with a thread's own, and bias the samples. */
	return period * 3 / 4 + now_ns * 2654435761U % (period / 2 + 1);
}

static void schedule(struct poll_timer *timer, u64 cost_ns)
{
	u64 now_ns = clock_now_ns();

	if (timer->fixed_ns)
		set_due(timer, max_u64(timer->last_ns + timer->fixed_ns, now_ns + cost_ns));
	else
		set_due(timer, now_ns + period_ns(timer, now_ns, cost_ns));
}

void poll_timer_start(struct poll_timer *timer, u64 start_ns)
{
	timer->start_ns = timer->last_ns = start_ns;
	schedule(timer, 0);
}

u64 poll_timer_begin_poll(struct poll_timer *timer, u64 now_ns)
{
	u64 elapsed_ns = sub_or_zero(now_ns, timer->last_ns);

	timer->last_ns += elapsed_ns;
	timer->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	timer->polls++;
	return elapsed_ns;
}

void poll_timer_end_poll(struct poll_timer *timer)
{
	u64 cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - timer->cpu_ns;

	/* A poll that finds many new threads costs far more than the next one will. */
	schedule(timer, min_u64(cost_ns, timer->cost_ns));
	timer->cost_ns = cost_ns;
}

void poll_timer_stop(struct poll_timer *timer)
{
	set_due(timer, NEVER);
}

u64 poll_timer_mean_ns(const struct poll_timer *timer)
{
	return (timer->last_ns - timer->start_ns) / max_u64(timer->polls, 1);
}
