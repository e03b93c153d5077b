/* The stack in one of perf's samples, from a file or from the kernel. */
#pragma once

#include "base/cursor.h"
#include "sym/symbols.h"

/* The sample_regs_user that unwinding needs. */
#ifdef __aarch64__
#define PERF_UNWIND_REGISTERS ((1ULL << 33) - 1)
#else
#define PERF_UNWIND_REGISTERS 0xff01ffULL
#endif

struct perf_stack {
	struct cursor chain; /* the addresses of PERF_SAMPLE_CALLCHAIN, with its context markers */
	/* PERF_SAMPLE_REGS_USER and then _STACK_USER, of this architecture. It may be empty. */
	struct cursor user;
	u64 register_mask;
	bool sampled; /* as in struct chain */
};

/* Unwinds the copy of the user stack, if there is one, and otherwise names the chain. */
struct named_stack symbols_perf_stack(struct symbols *symbols, u32 pid, struct perf_stack stack);
