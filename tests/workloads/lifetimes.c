/*
 * Starts children one after another, which work, sleep and yield in seeded ways. Writes a line for
 * each: its pid, and the times before its fork, at its first and last statement, and after its end.
 * usage: lifetimes OUT COUNT
 */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void live(unsigned seed, long long *times_ns)
{
	times_ns[0] = now_ns();
	for (int step = 0; step < 8; step++) {
		long long end_ns = now_ns() + rand_r(&seed) % 2000000;

		while (now_ns() < end_ns)
			sched_yield();
		usleep(rand_r(&seed) % 2000);
	}
	times_ns[1] = now_ns();
	_exit(0);
}

int main(int argc, char **argv)
{
	long long *times_ns =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	FILE *out = argc == 3 ? fopen(argv[1], "w") : NULL;
	cpu_set_t one = { 0 };

	if (!out || times_ns == MAP_FAILED)
		return 2;
	/* A child can be reaped before its last switch. On one CPU, a nap lets it get there. */
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
		long long before_ns = now_ns();
		pid_t child = fork();

		if (!child)
			live((unsigned)left, times_ns);
		waitpid(child, NULL, 0);
		usleep(100);
		fprintf(out, "%d %lld %lld %lld %lld\n", child, before_ns, times_ns[0], times_ns[1],
			now_ns());
	}
	return fclose(out) != 0;
}
