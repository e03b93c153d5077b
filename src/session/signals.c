#include "session/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"

/* sudo and timeout(1) deliver one request twice. A repeat after this long means that we are stuck.
 */
#define PATIENCE_NS (3 * NS_PER_S)

/* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): a handler has no context */
static volatile struct {
	int fd;
	u64 first_stop_ns;
} pipe_in;

bool signal_stops(int number)
{
	return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	struct caught_signal signal = { number, info->si_code == SI_KERNEL };
	int saved_errno = errno;

	if (signal_stops(number) && !pipe_in.first_stop_ns)
		pipe_in.first_stop_ns = clock_now_ns();
	if (signal_stops(number) && clock_now_ns() - pipe_in.first_stop_ns > PATIENCE_NS)
		_exit(128 + number);
	if (write(pipe_in.fd, &signal, sizeof(signal)) < 0)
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
	pipe_in.fd = fds[1];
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

static void do_nothing(int number)
{
}

void signals_outlast_writer(void)
{
	struct sigaction action = { .sa_handler = do_nothing,
				    .sa_flags = SA_RESTART | SA_RESETHAND };

	sigaction(SIGINT, &action, NULL);
}
