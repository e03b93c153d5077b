/* Words what the programs say about an object. */
#pragma once

#include "bpf/objects_shared.h"

/* The string of its TEXT_OBJECT, which the caller frees. */
char *object_name_text(const struct object_name *name);
