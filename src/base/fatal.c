#include "base/fatal.h"

#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"

/* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): any thread may fail */
static struct {
	int status;
	bool guards_terminal;
	struct termios terminal;
} fatal = { .status = 1 };

void fatal_set_status(int status)
{
	fatal.status = status;
}

void fatal_guard_terminal(void)
{
	fatal.guards_terminal = !tcgetattr(STDIN_FILENO, &fatal.terminal);
}

static void write_unless_stalled(int fd, const char *text)
{
	if (poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, 0) > 0)
		file_write_all(fd, text, strlen(text));
}

static void restore_terminal(void)
{
	if (!fatal.guards_terminal || tcgetpgrp(STDIN_FILENO) != getpgrp())
		return;
	tcsetattr(STDIN_FILENO, TCSANOW, &fatal.terminal);
	/* Plain colours, the normal screen and a visible cursor. */
	write_unless_stalled(STDIN_FILENO, "\033[m\033[?1049l\033[?25h");
}

void fatal_exit(int status)
{
	restore_terminal();
	_exit(status);
}

void fatal_out_of_memory(void)
{
	restore_terminal();
	write_unless_stalled(STDERR_FILENO,
			     "schedwhy: out of memory; raise `ulimit -v`, select fewer threads, or "
			     "take a shorter window with -d, --from or --to\n");
	_exit(fatal.status);
}
