/* --follow: has a live source also trace each process that holds up a selected thread. */
#pragma once

#include "stream/source.h"

struct follower *follower_new(struct source *source);
/* Takes every event of the source. A note goes to `out` if there are too many to follow. */
MUST_USE struct error *follower_put(struct follower *follower, const struct event *events,
				    size_t count, struct sink *out);
void follower_free(struct follower *follower);
