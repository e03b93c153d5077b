/*
 * usage: mutex global|heap|asleep|healthy WAITERS HOLDER_NAME WAITER_NAME
 * One thread holds a mutex for 15 ms in every 25, and the others need it briefly.
 */
#include <string.h>

#include "work.h"

pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t *lock = &ledger_lock;
static const char *mode;

NOINLINE void compact_ledger(void)
{
	pthread_mutex_lock(lock);
	if (!strcmp(mode, "asleep"))
		sleep_ms(15);
	else
		compute_ms(strcmp(mode, "healthy") ? 15 : 0.01);
	pthread_mutex_unlock(lock);
}

NOINLINE void append_entry(void)
{
	pthread_mutex_lock(lock);
	compute_ms(0.01);
	pthread_mutex_unlock(lock);
}

static void *hold(void *name)
{
	name_thread(name);
	for (;;) {
		sleep_ms(10);
		compact_ledger();
	}
	return NULL;
}

static void *append(void *name)
{
	name_thread(name);
	for (;;) {
		sleep_ms(4);
		append_entry();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	must(argc == 5, "usage");
	mode = argv[1];
	if (!strcmp(mode, "heap")) {
		lock = malloc(sizeof(*lock));
		must(lock && !pthread_mutex_init(lock, NULL), "a mutex on the heap");
	}
	for (int i = 0; i < atoi(argv[2]); i++)
		start_thread(append, argv[4]);

	pthread_t holder = start_thread(hold, argv[3]);

	say_ready();
	return pthread_join(holder, NULL);
}
