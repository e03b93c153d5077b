/*
 * Keeps a reader that has stopped reading from holding up the end of tracing. Each output that can
 * block is replaced, under the same descriptor, by a file in memory until tracing has ended.
 */
#pragma once

#include "base/error.h"

struct spool {
	size_t count;
	struct spooled_output {
		int fd;
		int flags;  /* for dup3 */
		int real;   /* a copy of the descriptor */
		int memory; /* the file that stands in for it */
	} outputs[4];
};

/* Sets aside what spool_divert needs, unless `fd` is a regular file. */
MUST_USE struct error *spool_add(struct spool *spool, int fd);
/*
 * May be called again, and from a signal handler. A blocked write that the signal interrupted is
 * restarted, and goes to memory.
 */
void spool_divert(const struct spool *spool);
/* Puts the outputs back, and writes to them what was kept. This waits for their readers. */
MUST_USE struct error *spool_release(struct spool *spool);
