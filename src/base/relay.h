/* Has a second thread fill batches, a few ahead of the thread that uses them. */
#pragma once

#include "base/mem.h"

enum { RELAY_BATCHES = 8 };

struct relay;

/*
 * `fill` prepares the caller's batch of that index, and returns false if it is the last. Closing
 * waits for it, so with `threaded` it must not wait for long. Without, or if no thread can be had,
 * relay_take calls it.
 */
struct relay *relay_open(bool (*fill)(void *context, size_t index), void *context, bool threaded);
/* The index of the next batch, which is the caller's until the next call. None follows the last. */
size_t relay_take(struct relay *relay);
/* After this, `fill` is called no more. `relay` may be NULL. */
void relay_close(struct relay *relay);
