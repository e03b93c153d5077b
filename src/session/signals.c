#include "session/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"

/* sudo and timeout(1) deliver one request twice, so a repeat within this time is not a new one. */
#define ECHO_NS (500 * NS_PER_MS)
#define WATCHDOG_NS (250 * NS_PER_MS)

/* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): a handler has no context */
static volatile struct {
	int fd; /* of the pipe that signals_next reads */
	u64 first_stop_ns;
	int repeated; /* the last signal to stop, if it was not the first */
	void (*overdue)(void *context);
	void *context;
	timer_t timer;
} handlers;

bool signal_stops(int number)
{
	return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	struct caught_signal signal = { number, info->si_code == SI_KERNEL };
	int saved_errno = errno;

	if (signal_stops(number) && handlers.first_stop_ns)
		handlers.repeated = number;
	else if (signal_stops(number))
		handlers.first_stop_ns = clock_now_ns();
	if (signal_stops(number) && clock_now_ns() - handlers.first_stop_ns > ECHO_NS)
		signals_exit_if_repeated();
	if (write(handlers.fd, &signal, sizeof(signal)) < 0)
		errno = saved_errno;
}

struct error *signals_catch(u32 others, int *fd)
{
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART };
	struct sigaction hangup;
	int fds[2];

	if (pipe2(fds, O_CLOEXEC | O_NONBLOCK))
		return error_errno(errno, "cannot catch signals");
	*fd = fds[0];
	handlers.fd = fds[1];
	sigaction(SIGHUP, NULL, &hangup);
	for (int number = 1; number < 32; number++) {
		bool under_nohup = number == SIGHUP && hangup.sa_handler == SIG_IGN;

		if ((signal_stops(number) && !under_nohup) || (others & BIT(number)))
			sigaction(number, &action, NULL);
	}
	return NULL;
}

bool signals_next(int fd, struct caught_signal *signal)
{
	return read(fd, signal, sizeof(*signal)) == sizeof(*signal);
}

bool signals_asked_to_stop(void)
{
	return handlers.first_stop_ns;
}

void signals_exit_if_repeated(void)
{
	if (handlers.repeated)
		fatal_exit(128 + handlers.repeated);
}

static void on_alarm(int number)
{
	int saved_errno = errno;

	if (handlers.overdue)
		handlers.overdue(handlers.context);
	errno = saved_errno;
}

/* Its signal goes to the calling thread, whose write it has to interrupt. */
struct error *signals_open_watchdog(void (*overdue)(void *context), void *context)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = SIGRTMIN,
				  ._sigev_un._tid = gettid() };
	sigset_t alarm;
	timer_t timer;

	if (timer_create(CLOCK_MONOTONIC, &event, &timer))
		return error_fix(error_errno(errno, "cannot create a timer"), "raise `ulimit -i`");
	handlers.timer = timer;
	handlers.overdue = overdue;
	handlers.context = context;
	sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = on_alarm, .sa_flags = SA_RESTART },
		  NULL);
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGRTMIN);
	pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
	return NULL;
}

void signals_feed_watchdog(void)
{
	struct timespec period = clock_timespec(WATCHDOG_NS);

	timer_settime(handlers.timer, 0, &(struct itimerspec){ period, period }, NULL);
}

void signals_close_watchdog(void)
{
	if (TAKE(handlers.overdue))
		timer_delete(handlers.timer);
}

static void do_nothing(int number)
{
}

void signals_outlast_writer(void)
{
	struct sigaction action = { .sa_handler = do_nothing,
				    .sa_flags = SA_RESTART | SA_RESETHAND };

	sigaction(SIGINT, &action, NULL);
}
