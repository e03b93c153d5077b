#include "base/map.h"

#include <stdalign.h>
#include <string.h>

#define uthash_malloc(size) xcalloc(1, size)
#include <uthash.h>

/* The value comes first in `data`, then the key and a NUL. */
struct map_entry {
	UT_hash_handle hh;
	alignas(8) char data[];
};

static struct map_entry *entry_of(const void *value)
{
	return container_of(value, struct map_entry, data);
}

void *map_find_key(const struct map *map, const void *key, size_t key_size)
{
	struct map_entry *entry;

	HASH_FIND(hh, map->head, key, key_size, entry);
	return entry ? entry->data : NULL;
}

void *map_slot_key(struct map *map, const void *key, size_t key_size, size_t value_size)
{
	void *value = map_find_key(map, key, key_size);

	if (value)
		return value;

	size_t key_at = (value_size + 7) & ~(size_t)7;
	struct map_entry *entry = xcalloc(1, sizeof(*entry) + key_at + key_size + 1);

	memcpy(entry->data + key_at, key, key_size);
	HASH_ADD_KEYPTR(hh, map->head, entry->data + key_at, key_size, entry);
	return entry->data;
}

/* The analyzer loses track of an integer that the hash reads byte by byte. */
struct integer_key {
	u8 bytes[sizeof(u64)];
};

static struct integer_key integer_key(u64 key)
{
	struct integer_key result;

	memcpy(result.bytes, &key, sizeof(key));
	return result;
}

void *map_find(const struct map *map, u64 key)
{
	struct integer_key bytes = integer_key(key);

	return map_find_key(map, &bytes, sizeof(bytes));
}

void *map_slot(struct map *map, u64 key, size_t value_size)
{
	struct integer_key bytes = integer_key(key);

	return map_slot_key(map, &bytes, sizeof(bytes), value_size);
}

const void *map_key(const void *value)
{
	return entry_of(value)->hh.key;
}

void map_remove(struct map *map, void *value)
{
	struct map_entry *entry = entry_of(value);

	HASH_DELETE(hh, map->head, entry);
	free(entry);
}

size_t map_count(const struct map *map)
{
	return HASH_COUNT(map->head);
}

void map_free(struct map *map)
{
	struct map_entry *entry = map->head;

	HASH_CLEAR(hh, map->head);
	while (entry) {
		struct map_entry *next = entry->hh.next;

		free(entry);
		entry = next;
	}
}

void *map_first(const struct map *map)
{
	return map->head ? map->head->data : NULL;
}

void *map_next(const void *value)
{
	struct map_entry *next = entry_of(value)->hh.next;

	return next ? next->data : NULL;
}

const char *map_intern(struct map *pool, const char *string)
{
	return map_key(map_slot_key(pool, string, strlen(string), 0));
}
