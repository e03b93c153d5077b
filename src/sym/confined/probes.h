/* Finds what sym/probe_points.h offers. */
#pragma once

#include "base/vec.h"

/* Fills the empty `bytes` with two words on the file, and then each point and its name. */
void probes_read(int fd, bool with_functions, byte_vec *bytes);
