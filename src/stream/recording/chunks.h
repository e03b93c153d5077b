/* Finds the intact chunks of a file, reading forwards only and no further than it must. */
#pragma once

#include <zstd.h>

#include "stream/recording/format.h"

/* Zero it and set `file`. */
struct chunks {
	FILE *file;
	u64 bytes_read;
	int errnum; /* of a read that failed */
	byte_vec buffer;
	size_t start; /* of the bytes in `buffer` that are not yet used */
	byte_vec content;
	ZSTD_DCtx *zstd;
};

/* The next chunk's content, which lasts until the next call. False at the end of the file. */
bool chunks_next(struct chunks *chunks, struct cursor *content);
void chunks_free(struct chunks *chunks);
