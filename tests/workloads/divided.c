/*
 * Runs in one way for a given CPU time, and writes the kernel's counters for it as JSON.
 * usage: divided mixed|packets OUTPUT
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000LL

static long long cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void compute_until(long long until_ns)
{
	while (cpu_ns() < until_ns)
		for (volatile int i = 0; i < 1000000; i++)
			;
}

static void read_zeroes_until(long long until_ns)
{
	static char bytes[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	while (cpu_ns() < until_ns && read(fd, bytes, sizeof(bytes)) > 0)
		;
	close(fd);
}

/* Loopback delivers each packet in a softirq, on the sender's time. */
static void send_packets_until(long long until_ns)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	char byte = 0;

	if (bind(fd, (void *)&address, size) || getsockname(fd, (void *)&address, &size) ||
	    connect(fd, (void *)&address, size))
		return;
	while (cpu_ns() < until_ns && send(fd, &byte, 1, 0) > 0 && recv(fd, &byte, 1, 0) > 0)
		;
}

static long long timeval_ns(struct timeval time)
{
	return time.tv_sec * 1000 * MS + time.tv_usec * 1000LL;
}

int main(int argc, char **argv)
{
	FILE *out = argc == 3 ? fopen(argv[2], "w") : NULL;
	struct rusage usage;

	if (!out)
		return 2;
	if (!strcmp(argv[1], "packets")) {
		send_packets_until(600 * MS);
	} else {
		compute_until(300 * MS);
		read_zeroes_until(400 * MS);
	}
	getrusage(RUSAGE_THREAD, &usage);
	fprintf(out, "{\"user_ns\": %lld, \"system_ns\": %lld, \"cpu_ns\": %lld}\n",
		timeval_ns(usage.ru_utime), timeval_ns(usage.ru_stime), cpu_ns());
	fclose(out);
	/* So that a backend that polls sees the last of it. */
	usleep(100000);
	return 0;
}
