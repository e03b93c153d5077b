#include "sym/confined/perf_map.h"

#include <stdint.h>
#include <unistd.h>

#define MAX_MAP_BYTES (256ULL << 20)

/* "START SIZE name", in hexadecimal. A later line replaces an earlier one. */
static void add_line(struct perf_map *map, char *line)
{
	u64 start = strtoull(line, &line, 16);
	u64 size = strtoull(line, &line, 16);

	if (size && *line == ' ')
		symtab_add(&map->symtab, start, size, line + 1, UINT32_MAX - map->lines++);
}

/* Returns how many bytes it used. A last line without its end is still being written. */
static size_t add_lines(struct perf_map *map, char *block, size_t size)
{
	char *line = block;

	for (char *end; (end = memchr(line, '\n', size - (size_t)(line - block))); line = end + 1) {
		*end = '\0';
		add_line(map, line);
	}
	return (size_t)(line - block);
}

void perf_map_read(struct perf_map *map, int fd)
{
	char block[1 << 16];

	for (ssize_t size; map->bytes_read < MAX_MAP_BYTES &&
			   (size = pread(fd, block, sizeof(block), (off_t)map->bytes_read)) > 0;) {
		size_t used = add_lines(map, block, (size_t)size);

		if (!used && (size_t)size < sizeof(block))
			break;
		map->bytes_read += used ?: sizeof(block);
	}
	symtab_sort(&map->symtab);
}
