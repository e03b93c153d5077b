/* The traced command. Its input, output and signals are its own, and it outlives us. */
#pragma once

#include "base/error.h"

struct command {
	const char *name;
	int pid;
	int fd;	    /* to the child, until it execs */
	int status; /* as a shell gives it; -1 until it is known */
	bool released;
	bool failed; /* it could not be run */
};

/* Forks a child that waits. If we die before releasing it, it exits without running anything. */
MUST_USE struct error *command_fork(struct command *command, char **argv, const char *user);
/* Lets it exec. If it cannot, `status` becomes 126 or 127. */
MUST_USE struct error *command_release(struct command *command);
/* Whether it has ended; if so, `status` is set. It stays a zombie until command_close. */
bool command_has_ended(struct command *command);
void command_close(struct command *command);
