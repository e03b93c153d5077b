/* Reads a file on a thread of its own, a few batches ahead of the sink. */
#pragma once

#include "stream/source.h"

/*
 * Takes over `inner`, whose pump must never wait for long: closing waits for it. The result gives
 * the same events in the same order, and then the same error. If no thread can be had, it is
 * `inner` itself.
 */
struct source *ahead_wrap(struct source *inner);
