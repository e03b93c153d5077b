/*
 * Keeps many threads alive at once. Each naps once, then waits for the end.
 * usage: throng THREADS MILLISECONDS
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STACK_BYTES = 128 * 1024 };

static void *idle(void *unused)
{
	usleep(1000);
	pause();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_attr_t small;

	if (argc != 3)
		return 2;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_BYTES);
	pthread_attr_setguardsize(&small, 0);
	for (int left = atoi(argv[1]); left > 0; left--) {
		pthread_t thread;
		int error = pthread_create(&thread, &small, idle, NULL);

		if (error) {
			fprintf(stderr, "throng: %s\n", strerror(error));
			return 1;
		}
	}
	return usleep(atoi(argv[2]) * 1000U);
}
