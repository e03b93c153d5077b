#include "views/metrics/listener.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/parse.h"

#define LOOPBACK "127.0.0.1"

enum { MAX_PORT = 65535, BACKLOG = 128 };

/* NULL if an IPv6 address lacks its brackets, without which its end is a guess. */
static char *host_of(const char *address, const char *colon)
{
	size_t length = colon ? (size_t)(colon - address) : 0;

	if (!colon || (length == strlen("localhost") && !strncmp(address, "localhost", length)))
		return xstrdup(LOOPBACK);
	if (length >= 2 && address[0] == '[' && colon[-1] == ']')
		return xstrndup(address + 1, length - 2);
	return memchr(address, ':', length) ? NULL : xstrndup(address, length);
}

/* NULL if `address` is malformed. No name server is asked. */
static struct addrinfo *resolve(const char *address)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	const char *colon = strrchr(address, ':');
	AUTO_FREE char *host = host_of(address, colon);
	struct addrinfo *found;
	u64 port;
	struct error *bad_port = parse_count(colon ? colon + 1 : address, MAX_PORT, &port);
	bool valid = !bad_port && host && *host;

	error_free(bad_port);
	return valid && !getaddrinfo(host, text_label("%llu", port).s, &hints, &found) ? found
										       : NULL;
}

static const char *fix_for(int errnum)
{
	switch (errnum) {
	case EADDRINUSE:
		return "stop the program that has the port, or choose another";
	case EACCES:
		return "choose a port above 1023";
	default:
		return "choose an address of this machine";
	}
}

struct error *listener_open(const char *address, int *fd)
{
	struct addrinfo *found = resolve(address);
	const int on = 1;

	if (!found)
		return error_usage("cannot listen on '%s'; give a port up to %d, or a numeric "
				   "address and a port, such as 0.0.0.0:9756 or [::1]:9756",
				   address, MAX_PORT);
	*fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	bool failed = *fd < 0 || setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
		      bind(*fd, found->ai_addr, found->ai_addrlen) || listen(*fd, BACKLOG);
	int errnum = errno;

	freeaddrinfo(found);
	if (!failed)
		return NULL;
	cleanup_fd(fd);
	*fd = -1;
	return error_fix(error_errno(errnum, "cannot listen on %s", address), "%s",
			 fix_for(errnum));
}

struct label listener_name(int fd)
{
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (getsockname(fd, (struct sockaddr *)&address, &size) ||
	    getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV))
		return text_label("?");
	return text_label(address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}
