/* Loads and attaches the BPF programs. Closing the descriptors, or dying, unloads everything. */
#pragma once

#include "bpf/shared.h"
#include "capture/backend.h"

#include "bpf/sched.skel.h"

/* Opens the object and sets it up for `request`. The caller destroys it, also after an error. */
MUST_USE struct error *loader_open(const struct capture_request *request,
				   struct sched_bpf **object);
MUST_USE struct error *loader_load(struct sched_bpf *object, const struct selection *selection);
MUST_USE struct error *loader_attach(struct sched_bpf *object);

/* Attaches or detaches the program that tells which socket ended a poll on several. */
void loader_watch_sockets(struct sched_bpf *object, bool wanted);

/* How often the kernel skipped a scheduler program because it was already running on that CPU. */
u64 loader_skipped_runs(const struct sched_bpf *object);
