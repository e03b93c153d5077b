/*
 * usage: player [lock] [overrun]
 * A real-time thread, "audio", has a period of 10 ms. With "lock", it once waits 6 ms for a mutex
 * that "ui" holds. With "overrun", it once computes for 15 ms.
 */
#include <stdbool.h>
#include <string.h>

#include "work.h"

pthread_mutex_t mixer_lock = PTHREAD_MUTEX_INITIALIZER;
static double start_ms;
static bool with_lock, with_overrun;

static void sleep_until(double ms)
{
	long long ns = (long long)((start_ms + ms) * 1e6);
	struct timespec time = { ns / 1000000000, ns % 1000000000 };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static void *play(void *name)
{
	use_fifo(50);
	name_thread(name);
	for (int ms = 10; ms <= 2000; ms += 10) {
		sleep_until(ms);
		pthread_mutex_lock(&mixer_lock);
		pthread_mutex_unlock(&mixer_lock);
		compute_ms(with_overrun && ms == 1500 ? 15 : 0.05);
	}
	return NULL;
}

static void *draw(void *name)
{
	use_fifo(10);
	name_thread(name);
	sleep_until(995);
	pthread_mutex_lock(&mixer_lock);
	if (with_lock)
		sleep_until(1006);
	pthread_mutex_unlock(&mixer_lock);
	return NULL;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		with_lock |= !strcmp(argv[i], "lock");
		with_overrun |= !strcmp(argv[i], "overrun");
	}
	start_ms = clock_ms(CLOCK_MONOTONIC) + 50;

	pthread_t audio = start_thread(play, "audio"), ui = start_thread(draw, "ui");

	pthread_join(ui, NULL);
	return pthread_join(audio, NULL);
}
