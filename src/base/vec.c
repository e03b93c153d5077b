#include "base/vec.h"

#include <string.h>

void *vec_grow_(void *at, size_t *cap, size_t needed, size_t size)
{
	*cap = max_u64(max_u64(needed, *cap * 2), 4);
	return xreallocarray(at, *cap, size);
}

void *vec_extend_(void *at, size_t *len, size_t *cap, size_t needed, size_t size)
{
	if (needed > *cap || !at)
		at = vec_grow_(at, cap, needed, size);
	memset((char *)at + *len * size, 0, (needed - *len) * size);
	*len = needed;
	return at;
}

void vec_cleanup_(void *vec)
{
	cleanup_free(vec);
	memset(vec, 0, sizeof(byte_vec));
}
