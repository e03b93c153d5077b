/*
 * A small job, and the ways in which a change to it can make it slower.
 * usage: job plain|lock|fsync|compute STEPS JOURNAL
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

pthread_mutex_t cache_mu = PTHREAD_MUTEX_INITIALIZER;
static const char *mode;
static int steps, journal;

static double cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void compute_ms(double ms)
{
	for (double end = cpu_ms() + ms; cpu_ms() < end;)
		;
}

static void *refresh(void *name)
{
	prctl(PR_SET_NAME, name);
	for (;;) {
		usleep(5000);
		pthread_mutex_lock(&cache_mu);
		if (!strcmp(mode, "lock"))
			usleep(10000);
		pthread_mutex_unlock(&cache_mu);
	}
	return NULL;
}

static void write_entry(void)
{
	static const char entry[4096];

	if (write(journal, entry, sizeof(entry)) < 0 ||
	    (!strcmp(mode, "fsync") && fsync(journal))) {
		perror("the journal");
		exit(1);
	}
}

static void *work(void *name)
{
	prctl(PR_SET_NAME, name);
	for (int step = 0; step < steps; step++) {
		compute_ms(strcmp(mode, "compute") ? 1 : 2);
		pthread_mutex_lock(&cache_mu);
		pthread_mutex_unlock(&cache_mu);
		for (int i = 0; i < 8; i++)
			write_entry();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t worker, refresher;

	if (argc != 4)
		return 2;
	mode = argv[1];
	steps = atoi(argv[2]);
	journal = open(argv[3], O_WRONLY | O_CREAT, 0600);
	unlink(argv[3]);
	if (pthread_create(&refresher, NULL, refresh, "refresher") ||
	    pthread_create(&worker, NULL, work, "worker"))
		return 1;
	return pthread_join(worker, NULL);
}
