/*
 * Starts processes that end at once, one after another, each under a name of its own.
 * usage: procession COUNT
 */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		char name[32];

		snprintf(name, sizeof(name), "p%ld", left);

		pid_t child = fork();

		if (!child)
			_exit(prctl(PR_SET_NAME, name));
		if (child < 0 || waitpid(child, NULL, 0) < 0)
			return 1;
	}
	return 0;
}
