/*
 * Computes at known places, for the tests of samples. It has no frame pointers. `idle` adds a
 * thread that has no work, and `gaps` only prints which share of its time was taken by
 * interruptions. usage: burns MILLISECONDS [idle|gaps]
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used))
/* Follows a call, which would otherwise become a jump and leave no frame. */
#define STAY() __asm__ volatile("")

static inline __attribute__((always_inline)) void count_to(long turns)
{
	for (volatile long turn = 0; turn < turns; turn++) /* the line that tests look for */
		;
}

static KEPT void count(long turns)
{
	count_to(turns);
}

static KEPT void three_parts(long turns)
{
	count(3 * turns);
	STAY();
}

static KEPT void one_part(long turns)
{
	count(turns);
	STAY();
}

static long ns_of(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* A longer gap is another task's turn, or the host's. */
static int print_gaps(long ns)
{
	long start = ns_of(CLOCK_MONOTONIC), last = start, taken = 0, away = 0;

	for (long now; (now = ns_of(CLOCK_MONOTONIC)) - start < ns; last = now) {
		if (now - last > 200000)
			away += now - last;
		else if (now - last > 500)
			taken += now - last;
	}
	return printf("%f\n", (double)taken / (double)(last - start - away)) < 0;
}

static KEPT void *await_work(void *unused)
{
	for (;;)
		usleep(20000);
	return NULL;
}

int main(int argc, char **argv)
{
	long ns = argc > 1 ? strtol(argv[1], NULL, 10) * 1000000 : 0;
	pthread_t idler;
	unsigned seed = 1;

	if (argc > 2 && !strcmp(argv[2], "gaps"))
		return print_gaps(ns);
	if (!ns || (argc > 2 && pthread_create(&idler, NULL, await_work, NULL)))
		return 2;
	/* Rounds of unequal length cannot keep step with the timer. */
	while (ns_of(CLOCK_THREAD_CPUTIME_ID) < ns) {
		long turns = 500000 + rand_r(&seed) % 500000;

		three_parts(turns);
		one_part(turns);
	}
	return 0;
}
