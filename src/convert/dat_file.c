#include "convert/dat_file.h"

#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/confine.h"
#include "base/vec.h"
#include "import/load.h"

#define CHUNK (256U << 10)
#define MAX_OPTIONS 65536
#define MAGIC "\027\010Dtracing"
#define OPTIONS_MARK "options  "

enum {
	OPTION_CPU_COUNT = 8,
	OPTION_TRACE_ID = 11,
	OPTION_TSC = 14,
	OPTION_OF_VERSION_7 = 15, /* and above */
	OPTION_UNASSIGNED = 0x7f7f,
};

/* The offset of the first `bytes` at or after `offset`, or 0. */
static u64 find(int fd, u64 offset, const char *bytes, size_t size)
{
	AUTO_FREE char *buffer = xcalloc(CHUNK, 1);

	for (ssize_t count; (count = pread(fd, buffer, CHUNK, offset)) >= (ssize_t)size;
	     offset += count - size + 1) {
		const char *found = memmem(buffer, count, bytes, size);

		if (found)
			return offset + (found - buffer);
		confine_progress();
	}
	return 0;
}

static bool is_foreign(u16 option, u32 size)
{
	return (option == OPTION_CPU_COUNT && size != 4) ||
	       (option == OPTION_TRACE_ID && size != 8) || (option == OPTION_TSC && size != 16) ||
	       option >= OPTION_OF_VERSION_7;
}

/* In version 6, each option is a number, a size and its data, and number 0 ends the list. */
static void find_foreign_options(int fd, bool big_endian, u64_vec *offsets)
{
	u64 offset = find(fd, 0, OPTIONS_MARK, sizeof(OPTIONS_MARK));
	u8 head[6];

	if (!offset)
		return;
	offset += sizeof(OPTIONS_MARK);
	for (int i = 0; i < MAX_OPTIONS && pread(fd, head, sizeof(head), offset) == sizeof(head) &&
			load_u16(head, big_endian);
	     i++) {
		if (is_foreign(load_u16(head, big_endian), load_u32(head + 2, big_endian)))
			vec_push(offsets, offset);
		offset += sizeof(head) + load_u32(head + 2, big_endian);
	}
}

/* The library skips options whose number it does not know. */
static int copy_without(int fd, u64 size, const u64_vec *options)
{
	int copy = memfd_create("trace.dat", MFD_CLOEXEC);
	const u16 number = OPTION_UNASSIGNED;
	bool failed = copy < 0;

	for (off_t offset = 0; !failed && (u64)offset < size; confine_progress())
		failed = sendfile(copy, fd, &offset, 64 * (size_t)CHUNK) <= 0;
	vec_each(offset, options)
		failed = failed || pwrite(copy, &number, sizeof(number), *offset) < 0;
	if (!failed && !lseek(copy, 0, SEEK_SET))
		return copy;
	cleanup_fd(&copy);
	return fd;
}

int dat_file_prepare(int fd, u64 size, u64 *next_offset)
{
	AUTO_VEC u64_vec foreign = {};
	u8 head[sizeof(MAGIC "6") + 1] = {};

	*next_offset = find(fd, 1, MAGIC, strlen(MAGIC));
	if (pread(fd, head, sizeof(head), 0) > 0 && !memcmp(head, MAGIC "6", sizeof(MAGIC "6")))
		find_foreign_options(fd, head[sizeof(head) - 1], &foreign);
	return foreign.len ? copy_without(fd, size, &foreign) : fd;
}
