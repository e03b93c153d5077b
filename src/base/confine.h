/* For a process that parses files from strangers, with libraries that trust their input. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/*
 * Gives up root, and limits memory. `paths` must stay readable. A process that then computes for
 * seconds (more for an input of many `bytes`) without calling confine_progress is ended by SIGPROF.
 */
MUST_USE struct error *confine(const string_vec *paths, u64 bytes);
void confine_progress(void);
