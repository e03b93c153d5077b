/* Fetches debug files from the servers that $DEBUGINFOD_URLS names. */
#pragma once

#include "base/error.h"
#include "sym/build_id.h"

/* `*path` is the file in debuginfod's cache, or NULL if no server has it. The caller frees it. */
MUST_USE struct error *debuginfod_fetch(const struct build_id *id, char **path);
