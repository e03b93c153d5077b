/* A live source: the best backend that is allowed, a command if there is one, and when to stop. */
#pragma once

#include "capture/backend.h"

enum backend_choice { BACKEND_AUTO, BACKEND_BPF, BACKEND_PERF, BACKEND_PROC };

/* Only read during live_open. */
struct live_spec {
	char **command;	  /* or NULL */
	const char *user; /* run the command as this user, or NULL */
	bool all;
	u32_vec pids;
	bool no_children;
	u32_vec tids;
	string_vec names;
	string_vec cgroups;
	u64 duration_ns; /* 0: no limit */
	enum backend_choice backend;
	u32 want; /* these four as in struct capture_request */
	u64 interval_ns;
	u64 poll_ns;
	u64 buffer_bytes;
	const struct span_request *spans; /* or NULL; outlives the source */
};

/* A command is forked, but waits for live_start. */
MUST_USE struct error *live_open(const struct live_spec *spec, struct source **out);
/* Starts tracing, completes `info`, and releases the command. */
MUST_USE struct error *live_start(struct source *source);
/* When the duration ends, or NEVER. Pump at that time. */
u64 live_deadline_ns(const struct source *source);
/* The command, or NULL. It belongs to the source, whose closing leaves it running. */
struct command *live_command(struct source *source);
/* Stops all tracing ahead of closing, for a caller that still has a command to wait for. */
void live_detach(struct source *source);
