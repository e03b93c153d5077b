/* Threads with known scheduling behaviour. Each appends the kernel's own counters
 * for itself to OUT as one JSON line just before it ends.
 * With "prompt", it does so at real-time priority, so that no wait follows that they would miss.
 * usage: truth OUT [SCRATCH_DIR [prompt]]      (needs CPUs 0 and 1) */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000LL
static int out, prompt;
static const char *scratch = ".";
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t held;

static long long ns(clockid_t id)
{
	struct timespec t;
	clock_gettime(id, &t);
	return t.tv_sec * 1000 * MS + t.tv_nsec;
}
static void nap(int ms)
{
	nanosleep(&(struct timespec){ ms / 1000, ms % 1000 * MS }, NULL);
}
static void work(int ms)
{
	long long end = ns(CLOCK_THREAD_CPUTIME_ID) + ms * MS;
	while (ns(CLOCK_THREAD_CPUTIME_ID) < end)
		for (volatile int i = 0; i < 20000; i++) {
		}
}
static void pin(int cpu)
{
	cpu_set_t set;
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof set, &set);
}

static void spin(void)
{
	pin(0);
	work(300);
}
static void napper(void)
{
	pin(1);
	for (int i = 0; i < 100; i++) {
		work(1);
		nap(5);
	}
}
static void hopper(void)
{
	for (int i = 0; i < 50; i++) {
		pin(i & 1);
		nap(2);
	}
}
static void holder(void)
{
	pin(1);
	pthread_mutex_lock(&lock);
	pthread_barrier_wait(&held);
	nap(250);
	pthread_mutex_unlock(&lock);
}
static void waiter(void)
{
	pin(1);
	pthread_barrier_wait(&held);
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
}
static void vforker(void)
{
	pin(1);
	pid_t child = vfork();
	if (child == 0) {
		nap(200);
		_exit(0);
	}
	waitpid(child, NULL, 0);
}
static void disk(void)
{
	char path[4096];
	void *block = aligned_alloc(4096, 4096);
	pin(1);
	memset(block, 1, 4096);
	snprintf(path, sizeof path, "%s/truth.%d", scratch, getpid());
	int fd = open(path, O_CREAT | O_WRONLY | O_DIRECT, 0600);
	for (int i = 0; fd >= 0 && i < 100 && pwrite(fd, block, 4096, 0) == 4096; i++) {
	}
	unlink(path);
}
static void odd(void)
{
	pin(1);
	for (int i = 0; i < 10; i++) {
		work(2);
		nap(10);
	}
}

static const struct role {
	const char *name;
	void (*play)(void);
} roles[] = {
	{ "spin-a", spin },	{ "spin-b", spin },   { "napper", napper },
	{ "hopper", hopper },	{ "holder", holder }, { "waiter", waiter },
	{ "vforker", vforker }, { "disk", disk },     { "a b:1 [2] ==>", odd },
};
enum { ROLES = sizeof roles / sizeof *roles };

static void slurp(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY);
	ssize_t n = read(fd, text, size - 1);
	text[n > 0 ? n : 0] = 0;
	close(fd);
}

static void *perform(void *arg)
{
	const struct role *role = arg;
	long long start = ns(CLOCK_MONOTONIC), run = 0, delay = 0, slices = 0, moves = -1;
	char text[4096], *field;
	struct rusage use;
	prctl(PR_SET_NAME, role->name);
	role->play();
	if (prompt)
		sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	slurp("/proc/thread-self/sched", text, sizeof text);
	if ((field = strstr(text, "se.nr_migrations")))
		moves = atoll(strchr(field, ':') + 1);
	slurp("/proc/thread-self/schedstat", text, sizeof text);
	sscanf(text, "%lld %lld %lld", &run, &delay, &slices);
	getrusage(RUSAGE_THREAD, &use);
	dprintf(out,
		"{\"comm\":\"%s\",\"tid\":%d,\"cpu_ns\":%lld,\"run_delay_ns\":%lld,\"slices\":%lld,"
		"\"voluntary\":%ld,\"involuntary\":%ld,\"migrations\":%lld,\"body_wall_ns\":%lld}"
		"\n",
		role->name, gettid(), ns(CLOCK_THREAD_CPUTIME_ID), delay, slices, use.ru_nvcsw,
		use.ru_nivcsw, moves, ns(CLOCK_MONOTONIC) - start);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[ROLES];
	if (argc < 2 || (out = open(argv[1], O_CREAT | O_WRONLY | O_TRUNC | O_APPEND, 0644)) < 0)
		return 2;
	if (argc > 2)
		scratch = argv[2];
	prompt = argc > 3;
	pthread_barrier_init(&held, NULL, 2);
	for (int i = 0; i < ROLES; i++)
		pthread_create(&threads[i], NULL, perform, (void *)&roles[i]);
	for (int i = 0; i < ROLES; i++)
		pthread_join(threads[i], NULL);
}
