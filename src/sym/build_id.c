#include "sym/build_id.h"

#include <elf.h>

#include "base/cursor.h"

struct build_id build_id_in_notes(const void *notes, size_t size)
{
	struct cursor cursor = cursor_over(notes, size, BYTE_ORDER == BIG_ENDIAN);
	struct build_id id = { 0 };

	while (cursor_left(&cursor)) {
		u64 name_size = cursor_u32(&cursor), data_size = cursor_u32(&cursor);
		u32 type = cursor_u32(&cursor);
		const u8 *name = cursor_take(&cursor, (name_size + 3) & ~3ULL);
		const u8 *data = cursor_take(&cursor, (data_size + 3) & ~3ULL);

		if (name && data && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    !memcmp(name, "GNU", 4)) {
			id.size = (u8)min_u64(data_size, BUILD_ID_MAX);
			memcpy(id.bytes, data, id.size);
			break;
		}
	}
	return id;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	for (size_t i = 0; i < BUILD_ID_MAX; i++)
		if ((i < a->size ? a->bytes[i] : 0) != (i < b->size ? b->bytes[i] : 0))
			return false;
	return a->size && b->size;
}

struct label build_id_text(const struct build_id *id, const char *separator)
{
	struct label text = { "" };
	size_t at = 0;

	for (size_t i = 0; i < id->size && i < BUILD_ID_MAX; i++)
		at += (size_t)snprintf(text.s + at, sizeof(text.s) - at, "%02x%s", id->bytes[i],
				       i ? "" : separator);
	return text;
}
