/*
 * Where clocks disagree by microseconds, a switch can carry an earlier time than the wakeup or the
 * switch that made it possible. That cause is then translated first.
 */
#pragma once

#include "import/translate.h"

/*
 * Translates the tracepoints from `tp` to `end`, which it may change, and returns where it stopped.
 * It stops early after some hundred events, or at a switch whose cause may lie beyond `end`, unless
 * these are the `last` tracepoints. `*needs_more` tells which.
 */
struct tracepoint *skew_translate(struct translator *translator, struct tracepoint *tp,
				  struct tracepoint *end, bool last, bool *needs_more);
