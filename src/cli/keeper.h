/* Keeps the last seconds of a trace, and saves them to a folder whose size it limits. */
#pragma once

#include "model/model.h"

struct keeper;

struct keeper_limits {
	const char *directory;
	u64 memory_bytes;
	u64 disk_bytes;
};

struct kept {
	char *path; /* the caller frees it */
	u64 window_ns;
	u64 bytes;
};

/* Creates the folder if need be. `model` gets the same events as keeper_sink, and outlives it. */
MUST_USE struct error *keeper_open(const struct keeper_limits *limits, const struct model *model,
				   struct keeper **keeper);
void keeper_free(struct keeper *keeper);
struct sink *keeper_sink(struct keeper *keeper);

MUST_USE struct error *keeper_drop_before(struct keeper *keeper, u64 time_ns);
/* Frees what it knows of threads that have ended, and of those that `model` has forgotten. */
void keeper_forget(struct keeper *keeper);
/* Saves all that is kept, with `note` among its notes, and deletes the oldest files to fit. */
MUST_USE struct error *keeper_save(struct keeper *keeper, const char *note, struct kept *kept);
