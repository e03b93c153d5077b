/* A small program whose threads each spend a second in a different way. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000LL

struct stage {
	long long end_ns;
	int cpus[2];
	pthread_mutex_t cache_lock;
};

static long long now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void nap(int ms)
{
	nanosleep(&(struct timespec){ .tv_nsec = ms * MS }, NULL);
}

static void work(int ms)
{
	long long end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + ms * MS;

	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		for (volatile int i = 0; i < 10000; i++)
			;
}

static void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

/* Two of these share one CPU. */
static void crunch(struct stage *stage)
{
	work(5);
}

static void play_audio(struct stage *stage)
{
	work(1);
	nap(9);
}

/* Sleeps while it holds the lock that the server needs. */
static void refresh_cache(struct stage *stage)
{
	pthread_mutex_lock(&stage->cache_lock);
	nap(80);
	pthread_mutex_unlock(&stage->cache_lock);
	nap(40);
}

static void serve(struct stage *stage)
{
	pthread_mutex_lock(&stage->cache_lock);
	pthread_mutex_unlock(&stage->cache_lock);
	work(2);
	nap(1);
}

static void write_journal(struct stage *stage)
{
	static const char block[1 << 16] = "entry";
	int fd = open("/var/tmp", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);

	for (int i = 0; fd >= 0 && i < 16 && write(fd, block, sizeof(block)) > 0; i++)
		fsync(fd);
	if (fd >= 0)
		close(fd);
	nap(20);
}

static void wander(struct stage *stage)
{
	for (int i = 0; i < 2; i++) {
		pin(stage->cpus[i]);
		work(1);
		nap(25);
	}
}

static const struct role {
	const char *name;
	void (*step)(struct stage *stage);
	int cpu;
} roles[] = {
	{ "cruncher-a", crunch, 0 }, { "cruncher-b", crunch, 0 },   { "audio", play_audio, 1 },
	{ "server", serve, 1 },	     { "cache", refresh_cache, 1 }, { "journal", write_journal, 1 },
	{ "wanderer", wander, 1 },
};

enum { ROLES = sizeof(roles) / sizeof(*roles) };

struct actor {
	pthread_t thread;
	const struct role *role;
	struct stage *stage;
};

static void *act(void *argument)
{
	struct actor *actor = argument;

	prctl(PR_SET_NAME, actor->role->name);
	pin(actor->stage->cpus[actor->role->cpu]);
	while (now_ns(CLOCK_MONOTONIC) < actor->stage->end_ns)
		actor->role->step(actor->stage);
	return NULL;
}

int main(void)
{
	struct stage stage = { now_ns(CLOCK_MONOTONIC) + 1000 * MS,
			       { -1, -1 },
			       PTHREAD_MUTEX_INITIALIZER };
	struct actor actors[ROLES];
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return 1;
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed)) {
			stage.cpus[0] = stage.cpus[0] < 0 ? cpu : stage.cpus[0];
			stage.cpus[1] = cpu;
		}
	for (int i = 0; i < ROLES; i++) {
		actors[i] = (struct actor){ .role = &roles[i], .stage = &stage };
		if (pthread_create(&actors[i].thread, NULL, act, &actors[i]))
			exit(1);
	}
	for (int i = 0; i < ROLES; i++)
		pthread_join(actors[i].thread, NULL);
	return 0;
}
