/* usage: sockets unix|tcp|udp     "server" sleeps for 20 ms in each of the requests of "client" */
#include <arpa/inet.h>
#include <string.h>
#include <sys/wait.h>

#include "work.h"

enum { REQUESTS = 75 };

static void connect_on_loopback(int type, int *client, int *server)
{
	struct sockaddr_in loopback = { .sin_family = AF_INET,
					.sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sockaddr *address = (struct sockaddr *)&loopback;
	socklen_t size = sizeof(loopback);

	*server = socket(AF_INET, type, 0);
	*client = socket(AF_INET, type, 0);
	must(!bind(*server, address, size) && !getsockname(*server, address, &size), "bind");
	must(type == SOCK_DGRAM || !listen(*server, 1), "listen");
	must(!connect(*client, address, size), "connect");
	if (type == SOCK_STREAM)
		*server = accept(*server, NULL, NULL);
}

static void serve(int server, int type)
{
	name_thread("server");
	for (int i = 0; i < REQUESTS; i++) {
		struct sockaddr_storage storage;
		struct sockaddr *client = type == SOCK_DGRAM ? (struct sockaddr *)&storage : NULL;
		socklen_t size = client ? sizeof(storage) : 0;
		char byte;

		must(recvfrom(server, &byte, 1, 0, client, client ? &size : NULL) == 1, "receive");
		sleep_ms(20);
		must(sendto(server, &byte, 1, 0, client, size) == 1, "send");
	}
}

int main(int argc, char **argv)
{
	must(argc == 2, "usage");

	int ends[2], type = strcmp(argv[1], "udp") ? SOCK_STREAM : SOCK_DGRAM;
	char byte = 0;

	if (!strcmp(argv[1], "unix"))
		must(!socketpair(AF_UNIX, type, 0, ends), "socketpair");
	else
		connect_on_loopback(type, &ends[0], &ends[1]);
	if (!fork()) {
		serve(ends[1], type);
		return 0;
	}
	name_thread("client");
	for (int i = 0; i < REQUESTS; i++)
		must(write(ends[0], &byte, 1) == 1 && read(ends[0], &byte, 1) == 1, "request");
	wait(NULL);
}
