/*
 * Threads that wait for a known cause. Real-time spinning is bounded to some tens of milliseconds.
 * usage: causes SCENARIO [ARGUMENT]
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000LL

static const char *argument;
static long long start_ns;
static sem_t ready, go; /* the clock starts once every thread is there */
static atomic_int done;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void check(int failed, const char *what)
{
	if (failed) {
		perror(what);
		exit(1);
	}
}

static long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void sleep_until(long long ms)
{
	long long ns = start_ns + ms * MS;
	struct timespec until = { ns / (1000 * MS), ns % (1000 * MS) };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

static void spin(long long ms)
{
	for (long long end_ns = now_ns() + ms * MS; now_ns() < end_ns;) {
	}
}

static void sleeper(void)
{
	for (int i = 0; i < 100; i++)
		usleep(2000);
	done = 1;
}

static void spinner(void)
{
	while (!done)
		spin(1);
}

static void victim(void)
{
	sleep_until(301);
}

static void first(void)
{
	sleep_until(300);
	spin(30);
}

static void second(void)
{
	sleep_until(302);
	spin(10);
}

static void audio(void)
{
	for (int ms = 0; ms < 600; ms += 5)
		sleep_until(ms);
}

static void indexer(void)
{
	sleep_until(299);
	spin(21);
}

static void poller(void)
{
	struct epoll_event event;

	epoll_wait(epoll_create1(0), &event, 1, 300);
}

static void holder(void)
{
	pthread_mutex_lock(&mutex);
	done = 1;
	usleep(300000);
	pthread_mutex_unlock(&mutex);
}

static void locker(void)
{
	while (!done)
		usleep(200);
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
}

static void syncer(void)
{
	static const char block[65536] = { 1 };
	int fd = open(argument, O_WRONLY | O_CREAT, 0600);

	for (int i = 0; i < 20; i++)
		check(write(fd, block, sizeof(block)) < 0 || fsync(fd), argument);
}

/* Sends datagrams to itself, so the receiving softirq runs in its own time. */
static void flooder(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	char packet[64] = "";

	check(bind(fd, (void *)&address, size) || getsockname(fd, (void *)&address, &size) ||
		      connect(fd, (void *)&address, size),
	      "socket");
	for (int i = 0; i < 20000; i++)
		check(send(fd, packet, sizeof(packet), 0) < 0 ||
			      recv(fd, packet, sizeof(packet), 0) < 0,
		      "loopback");
}

static void ignore(int signal)
{
	(void)signal;
}

/* Its own signal is pending whenever it tries to sleep, so nobody ever wakes it. */
static void cancelled(void)
{
	sigset_t blocked, none;

	signal(SIGUSR1, ignore);
	sigemptyset(&none);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &blocked, NULL);
	for (long long end_ns = now_ns() + 200 * MS; now_ns() < end_ns;) {
		syscall(SYS_tgkill, getpid(), syscall(SYS_gettid), SIGUSR1);
		sigsuspend(&none);
	}
	done = 1;
}

static const struct role {
	const char *scenario;
	const char *name;
	void (*play)(void);
	int pinned;
	int fifo;
} roles[] = {
	{ "timer", "sleeper", sleeper, 1, 0 },	    { "timer", "spinner", spinner, 1, 0 },
	{ "shares", "victim", victim, 1, 10 },	    { "shares", "first", first, 1, 30 },
	{ "shares", "second", second, 1, 20 },	    { "stall", "audio", audio, 1, 50 },
	{ "stall", "indexer", indexer, 1, 60 },	    { "reasons", "poller", poller, 0, 0 },
	{ "reasons", "holder", holder, 0, 0 },	    { "reasons", "locker", locker, 0, 0 },
	{ "reasons", "syncer", syncer, 0, 0 },	    { "flood", "flooder", flooder, 1, 0 },
	{ "signal", "cancelled", cancelled, 1, 0 }, { "signal", "spinner", spinner, 1, 0 },
};

enum { ROLES = sizeof(roles) / sizeof(roles[0]) };

static void *play(void *pointer)
{
	const struct role *role = pointer;

	prctl(PR_SET_NAME, role->name);
	sem_post(&ready);
	sem_wait(&go);
	role->play();
	return NULL;
}

static pthread_t start(const struct role *role)
{
	struct sched_param priority = { role->fifo };
	pthread_attr_t attributes;
	pthread_t thread;
	cpu_set_t cpu1;

	CPU_ZERO(&cpu1);
	CPU_SET(1, &cpu1);
	pthread_attr_init(&attributes);
	if (role->pinned)
		pthread_attr_setaffinity_np(&attributes, sizeof(cpu1), &cpu1);
	if (role->fifo) {
		pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
		pthread_attr_setschedpolicy(&attributes, SCHED_FIFO);
		pthread_attr_setschedparam(&attributes, &priority);
	}
	errno = pthread_create(&thread, &attributes, play, (void *)role);
	check(errno, role->name);
	return thread;
}

int main(int argc, char **argv)
{
	pthread_t threads[ROLES];
	int count = 0;

	argument = argc > 2 ? argv[2] : "";
	sem_init(&ready, 0, 0);
	sem_init(&go, 0, 0);
	for (int i = 0; i < ROLES && argc > 1; i++)
		if (!strcmp(roles[i].scenario, argv[1]))
			threads[count++] = start(&roles[i]);
	for (int i = 0; i < count; i++)
		sem_wait(&ready);
	start_ns = now_ns();
	for (int i = 0; i < count; i++)
		sem_post(&go);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return !count;
}
