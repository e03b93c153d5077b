/*
 * A server whose every hundredth request waits for a mutex that "refresher" holds asleep.
 * usage: server REQUESTS LOG [fork|gate]
 * It logs each request by its own clock, as CSV. With "fork" a child process does all this, and
 * with "gate" the threads start once a byte has come on standard input.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../../include/schedwhy.h"

enum { WORK_NS = 100000, HOLD_US = 60000, SLOW_EVERY = 100 };

pthread_mutex_t cache_mu = PTHREAD_MUTEX_INITIALIZER;
static sem_t queued, answered, refresh_due, refreshing;
static long requests;
static long long started_ns, ended_ns;

static long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((noinline)) static void finish_request(void)
{
	__asm__ volatile("");
}

__attribute__((noinline)) static void handle_request(void)
{
	SCHEDWHY_BEGIN("request");
	started_ns = now_ns();
	SCHEDWHY_BEGIN("lookup");
	if (pthread_mutex_trylock(&cache_mu)) {
		SCHEDWHY_INSTANT("cache \"busy\" 100%");
		pthread_mutex_lock(&cache_mu);
	}
	pthread_mutex_unlock(&cache_mu);
	SCHEDWHY_END("lookup");
	for (long long until_ns = now_ns() + WORK_NS; now_ns() < until_ns;)
		;
	ended_ns = now_ns();
	SCHEDWHY_END("request");
	finish_request();
}

static void *serve(void *log)
{
	prctl(PR_SET_NAME, "worker");
	fputs("name,tid,start_ns,end_ns\n", log);
	for (long i = 0; i < requests; i++) {
		sem_wait(&queued);
		handle_request();
		fprintf(log, "request,%d,%lld,%lld\n", gettid(), started_ns, ended_ns);
		sem_post(&answered);
	}
	return NULL;
}

static void *refresh(void *unused)
{
	prctl(PR_SET_NAME, "refresher");
	for (long i = 0; i < requests / SLOW_EVERY; i++) {
		sem_wait(&refresh_due);
		pthread_mutex_lock(&cache_mu);
		sem_post(&refreshing);
		usleep(HOLD_US);
		pthread_mutex_unlock(&cache_mu);
	}
	return NULL;
}

static void send_requests(void)
{
	for (long i = 0; i < requests; i++) {
		usleep(200);
		if (i % SLOW_EVERY == SLOW_EVERY / 2) {
			sem_post(&refresh_due);
			sem_wait(&refreshing);
		}
		sem_post(&queued);
		sem_wait(&answered);
	}
}

int main(int argc, char **argv)
{
	const char *mode = argc > 3 ? argv[3] : "";
	FILE *log = argc > 2 ? fopen(argv[2], "w") : NULL;
	pthread_t worker, refresher;

	if (!log || (!strcmp(mode, "gate") && getchar() == EOF))
		return 2;
	if (!strcmp(mode, "fork") && fork())
		return wait(NULL) < 0;
	requests = strtol(argv[1], NULL, 10) / SLOW_EVERY * SLOW_EVERY;
	sem_init(&queued, 0, 0);
	sem_init(&answered, 0, 0);
	sem_init(&refresh_due, 0, 0);
	sem_init(&refreshing, 0, 0);
	pthread_create(&worker, NULL, serve, log);
	pthread_create(&refresher, NULL, refresh, NULL);
	send_requests();
	pthread_join(worker, NULL);
	pthread_join(refresher, NULL);
	return fclose(log) != 0;
}
