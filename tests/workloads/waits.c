/*
 * Waits at known places in its code, for the tests of stacks. It has no frame pointers.
 * usage: waits twins|rare|lock|still|signal|deep|spin|jit|late-jit MILLISECONDS
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Keeps a function a frame of its own: not inlined, merged with a twin, or left by a jump. */
#define FRAME __attribute__((noinline))
#define STAY() __asm__ volatile("" : : "r"(__LINE__) : "memory")

static double end_ms;

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static FRAME void nap(long us)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): it is a bare system call */
	nanosleep(&(struct timespec){ us / 1000000, us % 1000000 * 1000 }, NULL);
	STAY();
}

/* These two wait at the same instruction with the same stack pointer. */
static FRAME void short_twin(long us)
{
	nap(us);
	STAY();
}

static FRAME void long_twin(long us)
{
	nap(us);
	STAY();
}

/* Prints how often each twin ran. */
static FRAME void twins(int short_naps, long short_us, long long_us)
{
	int rounds = 0;

	for (; now_ms() < end_ms; rounds++) {
		for (int i = 0; i < short_naps; i++)
			short_twin(short_us);
		long_twin(long_us);
	}
	fprintf(stderr, "%d %d\n", rounds * short_naps, rounds);
}

static FRAME void take_lock(pthread_mutex_t *lock)
{
	pthread_mutex_lock(lock);
	STAY();
}

static FRAME void *worker(void *lock)
{
	while (now_ms() < end_ms) {
		take_lock(lock);
		nap(2000);
		pthread_mutex_unlock(lock);
		nap(100);
	}
	return NULL;
}

static FRAME void contend(void)
{
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	pthread_t threads[6];

	for (int i = 0; i < 6; i++) {
		char name[16];

		pthread_create(&threads[i], NULL, worker, &lock);
		snprintf(name, sizeof(name), "worker-%d", i);
		pthread_setname_np(threads[i], name);
	}
	for (int i = 0; i < 6; i++)
		pthread_join(threads[i], NULL);
}

static FRAME void hold_still(void)
{
	nap((long)((end_ms - now_ms()) * 1000));
	STAY();
}

static FRAME void in_handler(int number)
{
	hold_still();
	STAY();
}

static FRAME void descend(int levels)
{
	if (levels)
		descend(levels - 1);
	else
		hold_still();
	STAY();
}

static FRAME void spin(void)
{
	while (now_ms() < end_ms)
		STAY();
}

/* Calls hold_still through generated code that keeps a frame pointer, and names it as a JIT does.
 */
static FRAME int through_jit(int late)
{
#if defined(__aarch64__)
	static const unsigned code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
					 0xd65f03c0 };
#else
	static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#endif
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	if (page == MAP_FAILED || !map)
		return 1;
	fprintf(map, "%lx %zx Generated::run(int; <b>)\n", (unsigned long)page, sizeof(code));
	if (!late)
		fflush(map);
	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	((void (*)(void (*)(void)))page)(hold_still);
	return fclose(map) || (!late && unlink(path));
}

int main(int argc, char **argv)
{
	const char *mode = argc == 3 ? argv[1] : "";

	end_ms = now_ms() + (argc == 3 ? atof(argv[2]) : 0);
	signal(SIGUSR1, in_handler);
	if (!strcmp(mode, "twins"))
		twins(1, 1000, 9000);
	else if (!strcmp(mode, "rare"))
		twins(500, 20, 50000);
	else if (!strcmp(mode, "lock"))
		contend();
	else if (!strcmp(mode, "still"))
		hold_still();
	else if (!strcmp(mode, "signal"))
		raise(SIGUSR1);
	else if (!strcmp(mode, "deep"))
		descend(400);
	else if (!strcmp(mode, "spin"))
		spin();
	else if (!strstr(mode, "jit") || through_jit(!strcmp(mode, "late-jit")))
		return 2;
	STAY();
	return 0;
}
