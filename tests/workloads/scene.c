/*
 * Small situations for the live tests of `stat`. Each prints "ready" once it is set up, if it is
 * meant to be attached to, and none lasts more than a minute.
 * usage: scene NAME [ARGUMENT]
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000LL

static long long now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void nap(long ms)
{
	nanosleep(&(struct timespec){ ms / 1000, ms % 1000 * MS }, NULL);
}

static void work(long ms)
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

static void ready(void)
{
	puts("ready");
	fflush(stdout);
}

static void await_line(void)
{
	while (getchar() > '\n')
		;
}

static pthread_t start(void *(*body)(void *), void *argument)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	if (pthread_create(&thread, &small, body, argument))
		exit(1);
	return thread;
}

static void sleeper(long unused)
{
	ready();
	nap(60000);
}

static void spinner(long unused)
{
	ready();
	work(60000);
}

static void work_then_wait(long ms)
{
	work(ms);
	nap(1500);
}

static void napper(long ms)
{
	ready();
	for (;;)
		nap(ms);
}

/* Ends by printing its CPU clock. */
static void half_busy(long rounds)
{
	while (rounds--) {
		work(2);
		nap(2);
	}
	fprintf(stderr, "%lld\n", now_ns(CLOCK_THREAD_CPUTIME_ID));
}

static void *last_slice_body(void *unused)
{
	prctl(PR_SET_NAME, "finisher");
	nap(100);
	work(30);
	return unused;
}

static void last_slice(long unused)
{
	pthread_join(start(last_slice_body, NULL), NULL);
}

struct rally {
	int turn;
	long hits;
};

static void play(struct rally *rally, int side)
{
	pin(side);
	prctl(PR_SET_NAME, side ? "pong" : "ping");
	for (long hit = 0; hit < rally->hits; hit++) {
		while (__atomic_load_n(&rally->turn, __ATOMIC_ACQUIRE) != side)
			syscall(SYS_futex, &rally->turn, FUTEX_WAIT_PRIVATE, !side, NULL);
		__atomic_store_n(&rally->turn, !side, __ATOMIC_RELEASE);
		syscall(SYS_futex, &rally->turn, FUTEX_WAKE_PRIVATE, 1);
	}
}

static void *play_pong(void *rally)
{
	play(rally, 1);
	return NULL;
}

static void futex_rally(long hits)
{
	struct rally rally = { 0, hits };
	pthread_t pong = start(play_pong, &rally);

	play(&rally, 0);
	pthread_join(pong, NULL);
}

static _Atomic long dozing;

static void *doze(void *restless)
{
	prctl(PR_SET_NAME, restless ? "restless" : "dormant");
	dozing++;
	for (;;)
		nap(restless ? 500 : 60000);
	return NULL;
}

static void crowd(long threads)
{
	for (long i = 0; i < threads; i++)
		start(doze, i % 2 ? &threads : NULL);
	do
		nap(10);
	while (dozing < threads);
	sleeper(0);
}

static void busy_children(long count)
{
	for (long i = 0; i < count; i++)
		if (!fork()) {
			work(2);
			_exit(0);
		}
	while (wait(NULL) > 0)
		;
}

static void short_children(long count)
{
	while (count--) {
		if (!fork())
			_exit(0);
		wait(NULL);
	}
}

static void *exec_body(void *unused)
{
	work(40);
	execl("/bin/sleep", "sleep", "0.2", NULL);
	return unused;
}

static void *exec_on_cue(void *unused)
{
	ready();
	await_line();
	return exec_body(unused);
}

/* The second thread calls exec, or with `by_leader` is ended by the first one's. */
static void exec_later(long by_leader)
{
	start(by_leader ? doze : exec_on_cue, NULL);
	if (!by_leader)
		nap(60000);
	ready();
	await_line();
	execl("/bin/sleep", "sleep", "60", NULL);
}

static void exec_from_thread(long unused)
{
	start(exec_body, NULL);
	nap(60000);
}

/* In its own pid namespace, gives each child the same pid. */
static void reuse_pid(long count)
{
	while (count--) {
		int fd = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);

		if (fd < 0 || write(fd, "499", 3) != 3)
			exit(1);
		close(fd);
		if (!fork()) {
			prctl(PR_SET_NAME, "twin");
			nap(20);
			_exit(0);
		}
		wait(NULL);
		nap(20);
	}
}

/* On each line of input: starts a thread and a process, then renames itself, then ends. */
static void grow(long unused)
{
	ready();
	await_line();
	start(doze, NULL);
	if (!fork()) {
		prctl(PR_SET_NAME, "offspring");
		nap(50);
		_exit(0);
	}
	wait(NULL);
	while (!dozing)
		nap(1);
	ready();
	await_line();
	prctl(PR_SET_NAME, "renamed-late");
	nap(300);
}

static void stopped_child(long ms)
{
	pid_t child = fork();

	if (!child) {
		prctl(PR_SET_NAME, "halted");
		raise(SIGSTOP);
		_exit(0);
	}
	waitpid(child, NULL, WUNTRACED);
	nap(ms);
	kill(child, SIGCONT);
	wait(NULL);
}

static void ignore(int signal)
{
}

/* A stream of signals cancels some of its sleeps before they begin. */
static void signalled(long ms)
{
	long long end_ns = now_ns(CLOCK_MONOTONIC) + ms * MS;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 500 }, { 0, 500 } }, NULL);
	while (now_ns(CLOCK_MONOTONIC) < end_ns)
		nap(1);
}

static void hostile_name(long unused)
{
	prctl(PR_SET_NAME, "=\033[2J\",\n\xff\xe2\x82");
	nap(10);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(long argument);
	} scenes[] = {
		{ "sleeper", sleeper },
		{ "spinner", spinner },
		{ "work-then-wait", work_then_wait },
		{ "napper", napper },
		{ "half-busy", half_busy },
		{ "last-slice", last_slice },
		{ "futex-rally", futex_rally },
		{ "crowd", crowd },
		{ "busy-children", busy_children },
		{ "short-children", short_children },
		{ "exec-later", exec_later },
		{ "exec-from-thread", exec_from_thread },
		{ "reuse-pid", reuse_pid },
		{ "grow", grow },
		{ "stopped-child", stopped_child },
		{ "signalled", signalled },
		{ "hostile-name", hostile_name },
	};

	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (strcmp(argv[1], scenes[i].name) != 0)
			continue;
		if (scenes[i].play == napper)
			alarm(60);
		scenes[i].play(argc > 2 ? strtol(argv[2], NULL, 10) : 0);
		return 0;
	}
	return 2;
}
