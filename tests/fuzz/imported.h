/* Gives a file to the whole program, as `schedwhy VIEW -i FILE` does, and checks what comes out. */
#pragma once

#include "base/file.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* Aborts, saying `what`, unless `condition` holds. */
void require(bool condition, const char *what);
/* `choice` picks the view, its format and a filter; a replay of seeds tries every view. */
void view_file(int fd, u32 choice);
/* The same for bytes, whose number picks the view. */
void import_bytes(const u8 *data, size_t size);
