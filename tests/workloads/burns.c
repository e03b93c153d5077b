/* Computes at known places, without frame pointers. Usage: burns MS [idle] */
#include <pthread.h>
#include <stdlib.h>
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

static long cpu_ms(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

static KEPT void *await_work(void *unused)
{
	for (;;)
		usleep(20000);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t idler;
	unsigned seed = 1;

	if (argc < 2 || (argc > 2 && pthread_create(&idler, NULL, await_work, NULL)))
		return 2;
	/* Rounds of unequal length cannot keep step with the timer. */
	while (cpu_ms() < strtol(argv[1], NULL, 10)) {
		long turns = 500000 + rand_r(&seed) % 500000;

		three_parts(turns);
		one_part(turns);
	}
	return 0;
}
