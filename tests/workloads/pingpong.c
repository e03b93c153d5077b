/* Two threads bounce a byte over pipes on one CPU: one wakeup and one context
 * switch per hop. Each batch is followed by the same system calls without any
 * switch, which a scheduler tracer leaves alone but a noisy host slows alike.
 * Prints the medians of ns per hop and of hop cost over that reference cost.
 * usage: pingpong [BATCHES] */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { TRIPS = 100 };
static int there[2], back[2], self[2];

static double now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e9 + t.tv_nsec;
}

static double trips(int out, int in)
{
	char c = 0;
	double start = now();
	for (int i = 0; i < TRIPS; i++)
		if (write(out, &c, 1) != 1 || read(in, &c, 1) != 1)
			exit(1);
	return (now() - start) / TRIPS;
}

static void *echo(void *unused)
{
	char c;
	while (read(there[0], &c, 1) == 1 && write(back[1], &c, 1) == 1) {
	}
	return unused;
}

static int ascending(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;
	return (x > y) - (x < y);
}

static double median(double *v, int n)
{
	qsort(v, n, sizeof *v, ascending);
	return v[n / 2];
}

int main(int argc, char **argv)
{
	int batches = argc > 1 ? atoi(argv[1]) : 100;
	double *hop = calloc(batches, sizeof *hop), *relative = calloc(batches, sizeof *relative);
	cpu_set_t cpu0;
	pthread_t peer;
	CPU_ZERO(&cpu0);
	CPU_SET(0, &cpu0);
	if (sched_setaffinity(0, sizeof cpu0, &cpu0) || pipe(there) || pipe(back) || pipe(self))
		return 1;
	pthread_create(&peer, NULL, echo, NULL);
	for (int b = 0; b < batches; b++) {
		hop[b] = trips(there[1], back[0]) / 2;
		relative[b] = hop[b] / trips(self[1], self[0]);
	}
	close(there[1]);
	pthread_join(peer, NULL);
	printf("pingpong_ns %.0f relative %.4f\n", median(hop, batches), median(relative, batches));
}
