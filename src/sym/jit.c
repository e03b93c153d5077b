#include "sym/jit.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "sym/locate.h"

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

static void read_more(struct jit_map *map, struct parser *parser, u32 pid, bool live)
{
	struct stat status;
	AUTO_CLOSE int fd = map->unusable ? -1 : open_map(map, pid, live, &status);

	if (fd < 0)
		return;
	if (status.st_ino != map->inode || (u64)status.st_size < map->size)
		parser_forget_file(parser, map->number);
	if (!parser_use_file(parser, map->number))
		map->number = parser_add_file(parser);
	else if ((u64)status.st_size == map->size)
		return;
	map->inode = status.st_ino;
	map->size = (u64)status.st_size;
	map->unusable = !parser_ask(parser, (struct question){ ASK_READ_PERF_MAP, map->number }, fd,
				    NULL, 0)
				 .given;
}

bool jit_follow(struct jit_map *map, struct parser *parser, u32 pid, bool live)
{
	u64 now_ns = clock_now_ns();
	bool forgotten = map->number && !parser_use_file(parser, map->number);

	if (forgotten)
		map->number = 0;
	if (forgotten || now_ns >= map->next_look_ns) {
		read_more(map, parser, pid, live);
		/* Sorting a large map again must not take over. */
		map->next_look_ns =
			live ? now_ns + max_u64(LOOK_EVERY_NS, 20 * (clock_now_ns() - now_ns))
			     : NEVER;
	}
	return parser_use_file(parser, map->number);
}

bool jit_follow_last(struct jit_map *map, struct parser *parser, u32 pid)
{
	if (map->next_look_ns != NEVER)
		map->next_look_ns = 0;

	bool held = jit_follow(map, parser, pid, true);

	map->next_look_ns = NEVER;
	return held;
}
