/* usage: spans COUNT. Prints the nanoseconds that one call of a marked, empty function takes. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "../../include/schedwhy.h"

__attribute__((noinline)) static void step(void)
{
	__asm__ volatile("nop"); /* so that the function's entry is not the first mark */
	SCHEDWHY_BEGIN("step");
	SCHEDWHY_END("step");
}

static double cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	double start_ns = cpu_ns();

	for (long i = 0; i < count; i++)
		step();
	printf("%.1f\n", (cpu_ns() - start_ns) / (double)count);
	return 0;
}
