#include "views/metrics/http.h"

#include <dlfcn.h>
#include <microhttpd.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/file.h"
#include "views/metrics/exposition.h"
#include "views/metrics/listener.h"

/* Loaded on demand: it brings GnuTLS, which would slow the start of every other view. */
#define LIBRARY "libmicrohttpd.so.12"
#define FUNCTIONS(each)                                                               \
	each(start_daemon) each(stop_daemon) each(create_response_from_buffer)        \
		each(add_response_header) each(queue_response) each(destroy_response) \
			each(get_connection_info)

/* The library is allowed twice MAX_CONNECTIONS, since those that we hang up on take a moment to go.
 */
enum { MAX_CONNECTIONS = 128, SPARE_FILES = 16, IDLE_TIMEOUT_S = 10, MAX_REQUEST_BYTES = 16384 };

struct http {
#define DECLARE(name) __typeof__(MHD_##name) *name;
	FUNCTIONS(DECLARE)
	int socket;
	struct label address;
	struct MHD_Daemon *daemon;
	int clients[MAX_CONNECTIONS]; /* sockets, oldest first; only the library's thread uses them
				       */
	size_t client_count;
	size_t most_clients;
	pthread_mutex_t lock;	   /* held only to swap `page` or to take a reference to it */
	struct MHD_Response *page; /* the library counts references */
};

/* It is never unloaded: GnuTLS leaves handlers behind. */
static struct error *load_library(struct http *http)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);
	bool complete = library;

#define LOAD(name) complete = complete && (http->name = dlsym(library, "MHD_" #name));
	FUNCTIONS(LOAD)
	if (complete)
		return NULL;
	return error_new("--listen cannot load libmicrohttpd (%s); install libmicrohttpd12 "
			 "(libmicrohttpd outside Debian and Ubuntu), or use -o FILE",
			 dlerror());
}

struct error *http_open(const char *address, struct http **out)
{
	struct http *http = NEW(struct http);

	http->socket = -1;
	pthread_mutex_init(&http->lock, NULL);

	struct error *error = listener_open(address, &http->socket);

	if (!error)
		error = load_library(http);
	if (error) {
		http_close(http);
		return error;
	}
	http->address = listener_name(http->socket);
	*out = http;
	return NULL;
}

static struct MHD_Response *response_new(const struct http *http, const char *text, size_t size)
{
	struct MHD_Response *response =
		http->create_response_from_buffer(size, (void *)text, MHD_RESPMEM_MUST_COPY);

	if (response)
		http->add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
					  EXPOSITION_CONTENT_TYPE);
	return response;
}

struct error *http_publish(struct http *http, const char *text, size_t size)
{
	struct MHD_Response *page = response_new(http, text, size);

	if (!page)
		return error_new("out of memory for %s of metrics; lower --max-groups",
				 text_bytes(size).s);
	pthread_mutex_lock(&http->lock);
	struct MHD_Response *old = http->page;

	http->page = page;
	pthread_mutex_unlock(&http->lock);
	if (old)
		http->destroy_response(old);
	return NULL;
}

static enum MHD_Result refuse(const struct http *http, struct MHD_Connection *connection,
			      unsigned int status)
{
	static const char hint[] = "schedwhy serves only GET /metrics\n";
	struct MHD_Response *response = response_new(http, hint, strlen(hint));

	if (!response)
		return MHD_NO;
	http->add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	enum MHD_Result result = http->queue_response(connection, status, response);

	http->destroy_response(response);
	return result;
}

/* Answering as soon as the headers are in makes the library skip any body and then hang up. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
			      const char *method, const char *version, const char *body,
			      size_t *body_size, void **request)
{
	struct http *http = context;

	/* This thread inherits the BPF reader's priority, which is not for clients to spend. */
	if (getpriority(PRIO_PROCESS, 0) < 0)
		setpriority(PRIO_PROCESS, 0, 0);
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return refuse(http, connection, MHD_HTTP_METHOD_NOT_ALLOWED);
	if (strcmp(url, "/metrics") != 0)
		return refuse(http, connection, MHD_HTTP_NOT_FOUND);

	pthread_mutex_lock(&http->lock);
	enum MHD_Result result = http->queue_response(connection, MHD_HTTP_OK, http->page);

	pthread_mutex_unlock(&http->lock);
	return result;
}

static void forget_client(struct http *http, int socket)
{
	size_t kept = 0;

	for (size_t i = 0; i < http->client_count; i++)
		if (http->clients[i] != socket)
			http->clients[kept++] = http->clients[i];
	http->client_count = kept;
}

/* A scrape is over in moments, so at the limit the oldest client makes way for the new one. */
static void on_connection(void *context, struct MHD_Connection *connection, void **unused,
			  enum MHD_ConnectionNotificationCode code)
{
	struct http *http = context;
	int socket = http->get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
			     ->connect_fd;

	forget_client(http, socket);
	if (code != MHD_CONNECTION_NOTIFY_STARTED)
		return;
	if (http->client_count == http->most_clients) {
		shutdown(http->clients[0], SHUT_RDWR);
		forget_client(http, http->clients[0]);
	}
	http->clients[http->client_count++] = socket;
}

struct error *http_start(struct http *http)
{
	sigset_t all, before;

	/* Clients must never take the descriptors that tracing needs. */
	for (http->most_clients = MAX_CONNECTIONS;
	     http->most_clients > 2 && !file_can_open(2 * http->most_clients + SPARE_FILES);)
		http->most_clients /= 2;
	/* The new thread inherits the mask, which leaves every signal to the session. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	http->daemon = http->start_daemon(
		MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, http,
		MHD_OPTION_LISTEN_SOCKET, http->socket, MHD_OPTION_CONNECTION_LIMIT,
		(unsigned int)(2 * http->most_clients), MHD_OPTION_NOTIFY_CONNECTION, on_connection,
		http, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned int)IDLE_TIMEOUT_S,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_REQUEST_BYTES, MHD_OPTION_END);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!http->daemon)
		return error_new("cannot start the HTTP server on %s; "
				 "check the limits on threads and open files",
				 http->address.s);
	http->socket = -1; /* the daemon's now */
	return NULL;
}

struct label http_address(const struct http *http)
{
	return http->address;
}

void http_close(struct http *http)
{
	if (!http)
		return;
	if (http->daemon)
		http->stop_daemon(http->daemon);
	if (http->page)
		http->destroy_response(http->page);
	cleanup_fd(&http->socket);
	pthread_mutex_destroy(&http->lock);
	free(http);
}
