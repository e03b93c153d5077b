/* Turns the selectors that a user gave into a checked selection, and tells when those have ended.
 */
#pragma once

#include "capture/cgroup.h"
#include "capture/live.h"

MUST_USE struct error *targets_select(const struct live_spec *spec, const struct cgroups *cgroups,
				      struct selection *selection);
void targets_free(struct selection *selection);

/* "make -j8", "pid 42, chrome*". The caller frees it. */
char *targets_title(const struct live_spec *spec);

/* Whether a process (all its threads), or else one thread, is gone or a zombie. */
bool target_has_ended(u32 id, bool process);
