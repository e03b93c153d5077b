#include "sym/jit.h"

#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "sym/locate.h"

#define MAX_MAP_BYTES (512ULL << 20)
#define LOOK_EVERY_NS (20 * NS_PER_MS)

/* The last number on a line of /proc/PID/status, or `otherwise`. */
static u32 last_number(const char *status, const char *key, u32 otherwise)
{
	const char *at = strstr(status, key);
	u32 value = otherwise;
	char *end;

	for (at = at ? at + strlen(key) : ""; *at == '\t'; at = end) {
		value = (u32)strtoul(at, &end, 10);
		if (end == at)
			return otherwise;
	}
	return value;
}

/* Anyone can write to /tmp, so the file must belong to the process's user, to root or to us. */
static int open_map(struct jit_map *map, u32 pid, bool live, struct stat *status)
{
	char about[4096] = "";
	bool running = live && file_read(about, sizeof(about), "/proc/%u/status", pid) > 0;
	const char *known = running ? about : "";
	struct label path = text_label("/tmp/perf-%u.map", last_number(known, "\nNStgid:", pid));
	int fd = running ? locate_open(pid, path.s, false, status) : -1;

	/* A zombie has a status, but no root. */
	if (fd < 0)
		fd = locate_open(0, text_label("/tmp/perf-%u.map", pid).s, false, status);
	map->owner = last_number(known, "\nUid:", map->owner);
	if (fd >= 0 && status->st_uid && status->st_uid != geteuid() &&
	    status->st_uid != map->owner) {
		close(fd);
		return -1;
	}
	return fd;
}

/* "START SIZE name", in hexadecimal. A later line replaces an earlier one. */
static void add_line(struct jit_map *map, char *line)
{
	u64 start = strtoull(line, &line, 16);
	u64 size = strtoull(line, &line, 16);

	line[strcspn(line, "\n")] = '\0';
	if (size && *line == ' ')
		symtab_add(&map->symtab, start, size, line + 1, UINT32_MAX - map->lines++);
}

static void read_more(struct jit_map *map, u32 pid, bool live)
{
	struct stat status;
	int fd = open_map(map, pid, live, &status);
	AUTO_FCLOSE FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	char line[4096];

	if (!file || (u64)status.st_size > MAX_MAP_BYTES)
		return;
	if (status.st_ino != map->inode || (u64)status.st_size < map->bytes_read) {
		symtab_free(&map->symtab);
		*map = (struct jit_map){ .inode = status.st_ino, .owner = map->owner };
	}
	if ((u64)status.st_size == map->bytes_read ||
	    fseeko(file, (off_t)map->bytes_read, SEEK_SET))
		return;
	/* A last line without its end is still being written. */
	while (map->bytes_read < (u64)status.st_size && fgets(line, sizeof(line), file) &&
	       !feof(file)) {
		map->bytes_read = (u64)ftello(file);
		add_line(map, line);
	}
	symtab_sort(&map->symtab);
}

const char *jit_find(struct jit_map *map, u32 pid, bool live, u64 address)
{
	u64 now_ns = clock_now_ns();

	if (now_ns >= map->next_look_ns) {
		read_more(map, pid, live);
		/* Sorting a large map again must not take over. */
		map->next_look_ns =
			live ? now_ns + max_u64(LOOK_EVERY_NS, 20 * (clock_now_ns() - now_ns))
			     : NEVER;
	}
	return symtab_find(&map->symtab, address);
}

const char *jit_find_last(struct jit_map *map, u32 pid, u64 address)
{
	if (map->next_look_ns != NEVER)
		read_more(map, pid, true);
	map->next_look_ns = NEVER;
	return symtab_find(&map->symtab, address);
}
