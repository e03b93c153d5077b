/* The running kernel's functions. */
#pragma once

#include "sym/symbols.h"
#include "sym/symtab.h"

/* What a trace says of its kernel; see symbols_trace_kernel. */
struct kernel_claim {
	char *release;
	struct build_id build_id;
	char *symbol;
	u64 address;
};

enum kernel_status {
	KERNEL_UNREAD,
	KERNEL_NAMED,
	KERNEL_HIDDEN, /* /proc/kallsyms shows no addresses */
	KERNEL_OTHER,  /* the claim is not of this kernel as it is booted now */
};

/* Fills `table` if the result is KERNEL_NAMED. `claim` is NULL for the running kernel. */
enum kernel_status kernel_read(struct symtab *table, const struct kernel_claim *claim);

/* Whether a kernel function is part of BPF, perf or ftrace taking the stack. */
bool kernel_is_tracer(const char *name);
/* How many of the innermost frames belong to the tracer. */
size_t kernel_tracer_frames(const struct symtab *table, const u64 *addresses, size_t count);
