/* Walks a copy of a user stack. */
#pragma once

#include "sym/confined/binary.h"

/* As ASK_UNWIND. `binaries` maps a file's number to a struct binary *. */
u64 unwind(const struct map *binaries, const struct unwind_question *question, struct unwound *out);
