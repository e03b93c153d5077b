/* The places in an ELF file where a uprobe can go: its USDT probes and its functions. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "sym/parser.h"

struct probe_point {
	bool is_usdt;
	u64 offset;	      /* in the file */
	u64 semaphore_offset; /* 0 if it has none */
	const char *name;     /* "PROVIDER:NAME", or a function's, demangled; raw bytes */
};

/* What a file does that a return probe, which replaces a return address, would break. */
enum stack_use {
	STACK_GO = BIT(0),
	STACK_SWITCHED = BIT(1),
	STACK_CATCHES = BIT(2),
	STACK_THROWS = BIT(3),
};

struct probe_points {
	bool is_library;
	u32 stack_uses;
	VEC(struct probe_point) points;
	byte_vec bytes; /* holds the names */
};

/* A file that is not ELF has none. `points` starts zeroed, and needs freeing even after an error.
 */
MUST_USE struct error *probe_points_read(struct parser *parser, int fd, bool with_functions,
					 struct probe_points *points);
void probe_points_free(struct probe_points *points);
