/*
 * Call chains, and the mappings that name them. Records are not in time order, so each is kept
 * under a token until the trace comes to it.
 */
#pragma once

#include "import/perf/file.h"
#include "sym/perf_sample.h"

struct chains *chains_new(const struct perf_file *file, u64 recorded_unix_ns);
void chains_free(struct chains *chains);

/* These return a token, or 0 if there is nothing to keep. */
u32 chains_keep_stack(struct chains *chains, u32 pid, struct perf_stack stack);
u32 chains_keep_mapping(struct chains *chains, bool mmap2, u16 misc, struct cursor body);
u32 chains_keep_fork(struct chains *chains, u32 parent_pid, u32 pid);
u32 chains_keep_exec(struct chains *chains, u32 pid);

/* The stack id of a chain; 0 for the others. */
u32 chains_redeem(struct chains *chains, struct trace *trace, u32 token);
/* Notes why frames lack names. */
void chains_explain(const struct chains *chains, struct trace *trace);
