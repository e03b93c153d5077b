/* usage: locks pool|healthy|deadlock|inversion|mmap SECONDS */
#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <vector>

#include "work.h"

using guard = std::lock_guard<std::mutex>;

std::mutex cache_mu, stats_mu, queue_mu;
static std::condition_variable queue_filled;
static int queued;
static std::atomic<bool> stopping;
static std::vector<std::thread> threads;
static double duration_ms;

NOINLINE void rebuild_index()
{
	compute_ms(30);
}

NOINLINE void refresh_cache()
{
	guard cache(cache_mu);
	rebuild_index();
}

NOINLINE void lookup()
{
	guard cache(cache_mu);
	compute_ms(0.02);
}

NOINLINE void count_request()
{
	guard stats(stats_mu);
	compute_ms(0.005);
}

NOINLINE void take_job()
{
	std::unique_lock<std::mutex> queue(queue_mu);

	queue_filled.wait(queue, [] { return stopping || queued; });
	queued -= queued > 0;
	queue.unlock();
	compute_ms(0.1);
}

NOINLINE void add_job()
{
	queue_mu.lock();
	queued++;
	queue_mu.unlock();
	queue_filled.notify_one();
}

NOINLINE void lock_both(std::mutex &first, std::mutex &second)
{
	guard outer(first);
	sleep_ms(100);
	guard inner(second);
}

static void once(const std::string &name, std::function<void()> work)
{
	threads.emplace_back([=] {
		name_thread(name.c_str());
		work();
	});
}

static void repeat(const std::string &name, double pause_ms, std::function<void()> work)
{
	once(name, [=] {
		while (!stopping) {
			if (pause_ms)
				sleep_ms(pause_ms);
			work();
		}
	});
}

/* A pool that mostly waits for work, and two threads that take locks briefly. */
static void healthy()
{
	for (int i = 0; i < 8; i++)
		repeat("pool-" + std::to_string(i), 0, take_job);
	repeat("dispatch", 10, add_job);
	for (int i = 0; i < 2; i++)
		repeat("req-" + std::to_string(i), 2, [] {
			lookup();
			count_request();
		});
}

static void pool()
{
	healthy();
	repeat("refresher", 50, refresh_cache);
}

/* The exit kills both threads, which must not count as a wakeup. */
static void deadlock()
{
	once("ab", [] { lock_both(cache_mu, stats_mu); });
	once("ba", [] { lock_both(stats_mu, cache_mu); });
	sleep_ms(300);
	say_ready();
	sleep_ms(duration_ms - 300);
	_exit(0);
}

/* Run it on one CPU: rt-mid then preempts rt-low, whose lock rt-high waits for. */
static void inversion()
{
	auto after = [](const char *name, int priority, double ms, std::function<void()> work) {
		use_fifo(priority);
		once(name, [=] {
			sleep_ms(ms);
			work();
		});
	};

	after("rt-low", 10, 200, refresh_cache);
	after("rt-mid", 20, 210, [] { compute_ms(80); });
	after("rt-high", 40, 205, lookup);

	const sched_param normal = {};

	pthread_setschedparam(pthread_self(), SCHED_OTHER, &normal);
}

static void map_and_touch(size_t size)
{
	void *area = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(area != MAP_FAILED, "mmap");
	madvise(area, size, MADV_NOHUGEPAGE);
	must(!madvise(area, size, MADV_POPULATE_WRITE), "MADV_POPULATE_WRITE");
	mprotect(area, size, PROT_READ);
	munmap(area, size);
}

static void mmap_lock()
{
	repeat("mapper", 0, [] { map_and_touch(256 << 20); });
	for (int i = 0; i < 3; i++)
		repeat("alloc-" + std::to_string(i), 0.5, [] { map_and_touch(4096); });
}

int main(int argc, char **argv)
{
	const std::map<std::string, void (*)()> modes = {
		{ "pool", pool },	    { "healthy", healthy }, { "deadlock", deadlock },
		{ "inversion", inversion }, { "mmap", mmap_lock },
	};

	must(argc == 3, "usage");
	duration_ms = atof(argv[2]) * 1000;
	modes.at(argv[1])();
	say_ready();
	sleep_ms(duration_ms);
	queue_mu.lock();
	stopping = true;
	queue_mu.unlock();
	queue_filled.notify_all();
	for (auto &thread : threads)
		thread.join();
}
