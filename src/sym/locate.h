/*
 * Opens files for the parser. Paths come from other users' processes and from traces, so only
 * regular files are opened, and links cannot lead out of a process's root.
 */
#pragma once

#include <sys/stat.h>

#include "core/types.h"

/* Opens a regular, non-empty file as `pid` sees it (0: as we do). Returns -1 if there is none. */
int locate_open(u32 pid, const char *path, bool follow_links, struct stat *status);
