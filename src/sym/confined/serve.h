/* The parser's side of sym/protocol.h. Files are parsed by this folder alone. */
#pragma once

#include "base/map.h"
#include "sym/protocol.h"

/* Confines this process, and answers on `socket` until it is closed. Returns an exit status. */
int serve_confined(int socket);

/* The files that have been read. A zeroed one is empty. */
struct server {
	struct map binaries;  /* number -> struct binary *, owned */
	struct map perf_maps; /* number -> struct perf_map */
	byte_vec probes;
	strbuf data; /* of the last answer */
};

/* Returns the answer's value. `data` is aligned and followed by a NUL. */
u64 server_answer(struct server *server, const struct question *question, int fd, const void *data,
		  size_t size);
void server_free(struct server *server);
