/*
 * usage: spin THREADS    compute until killed
 *        spin burst      after a second, compute for 50 ms at real-time priority 90
 */
#include <string.h>

#include "work.h"

static void *spin(void *name)
{
	name_thread(name);
	for (;;)
		compute_ms(1000);
	return NULL;
}

int main(int argc, char **argv)
{
	must(argc == 2, "usage");
	if (!strcmp(argv[1], "burst")) {
		name_thread("burst");
		use_fifo(90);
		sleep_ms(1000);
		compute_ms(50);
		return 0;
	}
	for (int i = 0; i < atoi(argv[1]); i++)
		start_thread(spin, "cruncher");
	say_ready();
	pause();
}
