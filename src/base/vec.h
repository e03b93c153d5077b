/* Typed growing arrays. A zeroed one is empty; growth moves the elements. */
#pragma once

#include "base/mem.h"

RETURNS_NONNULL void *vec_grow_(void *at, size_t *cap, size_t needed, size_t size);
RETURNS_NONNULL void *vec_extend_(void *at, size_t *len, size_t *cap, size_t needed, size_t size);
void vec_cleanup_(void *vec);

#define vec_item_size_(vec) sizeof(__typeof__(*(vec)->at))

/* Makes room for `count` elements in all. */
#define vec_reserve(vec, count)                                                                    \
	do {                                                                                       \
		if ((count) > (vec)->cap || !(vec)->at)                                            \
			(vec)->at = vec_grow_((vec)->at, &(vec)->cap, count, vec_item_size_(vec)); \
	} while (0)

#define vec_push(vec, ...)                             \
	do {                                           \
		vec_reserve(vec, (vec)->len + 1);      \
		(vec)->at[(vec)->len] = (__VA_ARGS__); \
		(vec)->len++;                          \
	} while (0)

/* A pointer to element `index`, first extending the array with zeroes if it is too short. */
#define vec_slot(vec, index)                                                                     \
	({                                                                                       \
		size_t index_ = (index);                                                         \
		if (index_ >= (vec)->len)                                                        \
			(vec)->at = vec_extend_((vec)->at, &(vec)->len, &(vec)->cap, index_ + 1, \
						vec_item_size_(vec));                            \
		&(vec)->at[index_];                                                              \
	})

/* `item` points at each element in turn. */
#define vec_each(item, vec)                              \
	for (__typeof__ (&*(vec)->at)(item) = (vec)->at; \
	     (item) && (item) < (vec)->at + (vec)->len; (item)++)

#define vec_sort(vec, compare)                                                      \
	do {                                                                        \
		if ((vec)->len > 1)                                                 \
			qsort((vec)->at, (vec)->len, vec_item_size_(vec), compare); \
	} while (0)

#define vec_free(vec) vec_cleanup_(vec)
#define AUTO_VEC CLEANUP(vec_cleanup_)

/* For comparison functions: negative, zero or positive. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
