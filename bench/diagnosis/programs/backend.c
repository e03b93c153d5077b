/*
 * usage: backend ADDRESS PORT
 * An HTTP server. /heavy computes for 5 ms, /slow sleeps for 20 ms, and the rest answer at once.
 */
#include <arpa/inet.h>
#include <string.h>

#include "work.h"

NOINLINE void render(const char *request)
{
	if (strstr(request, "/slow"))
		sleep_ms(20);
	compute_ms(strstr(request, "/heavy") ? 5 : 0.05);
}

static void answer(int connection)
{
	static const char reply[] = "HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok";
	char request[2048] = "";

	if (read(connection, request, sizeof(request) - 1) > 0) {
		render(request);
		send(connection, reply, strlen(reply), MSG_NOSIGNAL);
	}
	close(connection);
}

int main(int argc, char **argv)
{
	must(argc == 3, "usage");

	int listener = socket(AF_INET, SOCK_STREAM, 0);
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(atoi(argv[2])),
				       .sin_addr = { inet_addr(argv[1]) } };

	must(!bind(listener, (struct sockaddr *)&address, sizeof(address)), "bind");
	must(!listen(listener, 64), "listen");
	say_ready();
	for (;;)
		answer(accept(listener, NULL, NULL));
}
