/*
 * Thread lives that are hard to follow without the kernel's help.
 * usage: antics breed MS       threads that each start the next, nap for 2 ms and end
 *        antics usurp PROG..   a thread other than the first runs a program
 *        antics orphan MS      the first thread ends at once, and another naps
 *        antics rename NAME    a thread takes a name after 300 ms, and keeps it for 1 s
 *        antics tick COUNT     that many threads wake ten times a second, for a minute
 *        antics wait           threads that block in different ways, for a minute
 */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void start(void *(*body)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 * 1024);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	if (pthread_create(&thread, &attributes, body, argument))
		exit(1);
}

static void *breed(void *unused)
{
	usleep(500);
	start(breed, NULL);
	usleep(2000);
	return unused;
}

static void *usurp(void *command)
{
	usleep(100000);
	execvp(*(char **)command, command);
	exit(1);
}

static void *nap(void *milliseconds)
{
	prctl(PR_SET_NAME, "survivor");
	exit(usleep(atoi(milliseconds) * 1000U));
}

static void *take_name(void *name)
{
	usleep(300000);
	prctl(PR_SET_NAME, name);
	exit((int)sleep(1));
}

static void *tick(void *unused)
{
	while (!usleep(100000)) {
	}
	return unused;
}

static void *block(void *how)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	int ends[2];
	char byte;

	prctl(PR_SET_NAME, how);
	if (!strcmp(how, "poller"))
		poll(NULL, 0, -1);
	while (!strcmp(how, "locker"))
		pthread_mutex_lock(&lock);
	exit(pipe(ends) || read(ends[0], &byte, 1));
}

int main(int argc, char **argv)
{
	const char *act = argc > 1 ? argv[1] : "";

	if (!strcmp(act, "wait")) {
		start(block, "poller");
		start(block, "locker");
		start(block, "reader");
	} else if (argc < 3) {
		return 2;
	} else if (!strcmp(act, "breed")) {
		start(breed, NULL);
		return usleep(atoi(argv[2]) * 1000U);
	} else if (!strcmp(act, "usurp")) {
		start(usurp, argv + 2);
	} else if (!strcmp(act, "orphan")) {
		start(nap, argv[2]);
		pthread_exit(NULL);
	} else if (!strcmp(act, "rename")) {
		start(take_name, argv[2]);
	} else {
		for (int left = atoi(argv[2]); left > 0; left--)
			start(tick, NULL);
	}
	return (int)sleep(60);
}
