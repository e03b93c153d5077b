/* Pumps a file's source on a thread of its own, a few batches ahead of the sink. */
#pragma once

#include "stream/source.h"

/*
 * Takes over `inner`, whose pump must never wait for long: closing waits for it. The result gives
 * the same events in the same order, and then the same error.
 */
struct source *ahead_wrap(struct source *inner);
