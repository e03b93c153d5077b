/* A hash map from fixed or variable keys to values that it owns. A zeroed one is empty. */
#pragma once

#include "base/mem.h"

struct map {
	struct map_entry *head;
};

/* The value under a key, or NULL. Values never move. */
void *map_find_key(const struct map *map, const void *key, size_t key_size);
/* The value under a key, created as `value_size` zeroes if it was absent. */
RETURNS_NONNULL void *map_slot_key(struct map *map, const void *key, size_t key_size,
				   size_t value_size);

/* The same for integer keys. */
void *map_find(const struct map *map, u64 key);
RETURNS_NONNULL void *map_slot(struct map *map, u64 key, size_t value_size);

/* The key that `value` is stored under. A NUL follows it. */
const void *map_key(const void *value);
/* Removes and frees `value`, which may be the one that map_each is at. */
void map_remove(struct map *map, void *value);
size_t map_count(const struct map *map);
void map_free(struct map *map);

void *map_first(const struct map *map);
void *map_next(const void *value);

/* Visits the values in the order of insertion. */
#define map_each(type, value, map)                               \
	for (__typeof__(type) *(value) = map_first(map), *next_; \
	     (value) && (next_ = map_next(value), true); (value) = next_)

#define AUTO_MAP CLEANUP(map_free)

/* Uses `pool` as a set of strings: equal strings give the same pointer, valid until map_free. */
const char *map_intern(struct map *pool, const char *string);
