/* Keeps the last seconds of a trace, and saves them to a folder whose size it limits. */
#pragma once

#include "model/model.h"

struct snapshots;

struct snapshots_limits {
	const char *directory;
	u64 memory_bytes;
	u64 disk_bytes;
};

struct saved_snapshot {
	char *path; /* the caller frees it */
	u64 window_ns;
	u64 bytes;
};

/* Creates the folder if need be. `model` gets the same events as snapshots_sink, and outlives it.
 */
MUST_USE struct error *snapshots_open(const struct snapshots_limits *limits,
				      const struct model *model, struct snapshots **snapshots);
void snapshots_free(struct snapshots *snapshots);
struct sink *snapshots_sink(struct snapshots *snapshots);

MUST_USE struct error *snapshots_drop_before(struct snapshots *snapshots, u64 time_ns);
/* Frees what it knows of threads that have ended, and of those that `model` has forgotten. */
void snapshots_forget(struct snapshots *snapshots);
/* Saves all that is kept, with `note` among its notes, and deletes the oldest files to fit. */
MUST_USE struct error *snapshots_save(struct snapshots *snapshots, const char *note,
				      struct saved_snapshot *kept);
