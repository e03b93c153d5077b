/* Our own recordings as a source: from a file, or from a converter's pipe. */
#pragma once

#include "import/input.h"
#include "stream/source.h"

/* Takes over `input`. */
MUST_USE struct error *native_open(struct input *input, struct source **out);

enum converter { CONVERTER_TRACEDAT, CONVERTER_CTF };

/* Starts a converter on `fd`, a file or a folder, which stays the caller's. */
MUST_USE struct error *native_convert(enum converter converter, int fd, struct source **out);
bool native_has_converter(enum converter converter);
