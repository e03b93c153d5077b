/*
 * "holder" computes for 300 ms under a mutex, and "waiter" asks for it at 20 ms. "latecomer" asks
 * at 280 ms and, being real-time, is served first: it wakes "waiter" without having held it up.
 */
#include "work.h"

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

static void *pass_after(const char *name, double ms)
{
	name_thread(name);
	sleep_ms(ms);
	pthread_mutex_lock(&table_lock);
	pthread_mutex_unlock(&table_lock);
	return NULL;
}

static void *come_early(void *name)
{
	return pass_after(name, 20);
}

static void *come_late(void *name)
{
	use_fifo(20);
	return pass_after(name, 280);
}

int main(void)
{
	name_thread("holder");
	pthread_mutex_lock(&table_lock);

	pthread_t waiter = start_thread(come_early, "waiter");
	pthread_t latecomer = start_thread(come_late, "latecomer");

	compute_ms(300);
	pthread_mutex_unlock(&table_lock);
	pthread_join(waiter, NULL);
	return pthread_join(latecomer, NULL);
}
