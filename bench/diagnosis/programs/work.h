/* Clocks, names and CPU work for the C and C++ programs here. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/* For a function that must appear in stacks under its own name. */
#define NOINLINE __attribute__((noinline))

static inline void must(int succeeded, const char *what)
{
	if (!succeeded) {
		perror(what);
		exit(1);
	}
}

static inline double clock_ms(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static inline __attribute__((always_inline)) void compute_ms(double ms)
{
	double end = clock_ms(CLOCK_THREAD_CPUTIME_ID) + ms;

	while (clock_ms(CLOCK_THREAD_CPUTIME_ID) < end)
		for (int i = 0; i < 10000; i++)
			__asm__ volatile("");
}

static inline void sleep_ms(double ms)
{
	usleep((useconds_t)(ms * 1000));
}

static inline void name_thread(const char *name)
{
	prctl(PR_SET_NAME, name);
}

static inline void use_fifo(int priority)
{
	struct sched_param param = { .sched_priority = priority };

	must(!pthread_setschedparam(pthread_self(), SCHED_FIFO, &param), "SCHED_FIFO");
}

static inline pthread_t start_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	must(!pthread_create(&thread, NULL, run, argument), "pthread_create");
	return thread;
}

/* Tells the benchmark that it may attach. */
static inline void say_ready(void)
{
	puts("ready");
	fflush(stdout);
}
