/* The wrappings that a file can come in. */
#pragma once

#include "import/input.h"

/* Removes gzip, zstd, xz, atrace's zlib and UTF-16, up to a few layers deep. */
struct input *decoders_unwrap(struct input *input);
