#include "sym/runtime.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "sym/locate.h"

enum { MAX_SECTIONS = 256, MAX_TABLE_BYTES = 8 << 20 };

/*
 * A runtime is a library, or else is linked into the program. Then one of the program's string
 * tables has the name of a section or of an exported function. The earlier entry wins.
 */
static const struct {
	const char *runtime;
	const char *library;
	const char *string;
} signs[] = {
	{ "go", NULL, ".go.buildinfo" },
	{ "jvm", "libjvm.so", NULL },
	{ "node", "libnode.so", "node_module_register" },
	{ "python", "libpython", "Py_InitializeEx" },
};

#define NO_SIGN ARRAY_SIZE(signs)

struct runtime_watch {
	u32 pid;
	size_t sign;	  /* the last that was reported */
	u64 regions_hash; /* as they were then */
};

static size_t sign_in_table(int fd, const Elf64_Shdr *section)
{
	size_t size = min_u64(section->sh_size, MAX_TABLE_BYTES), sign = 0;
	AUTO_FREE char *table = xcalloc(size + 1, 1);

	if (pread(fd, table, size, (off_t)section->sh_offset) != (ssize_t)size)
		return NO_SIGN;
	while (sign < NO_SIGN && !(signs[sign].string && memmem(table, size, signs[sign].string,
								strlen(signs[sign].string) + 1)))
		sign++;
	return sign;
}

/* Only searches bytes, so the file needs no confined parser, which would read all its symbols. */
static size_t sign_in_program(int fd)
{
	Elf64_Ehdr header;
	Elf64_Shdr sections[MAX_SECTIONS];

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
		return NO_SIGN;

	ssize_t got = pread(fd, sections, sizeof(sections), (off_t)header.e_shoff);
	size_t count = min_u64(header.e_shnum, got > 0 ? (size_t)got / sizeof(*sections) : 0);
	size_t sign = header.e_shstrndx < count ? sign_in_table(fd, &sections[header.e_shstrndx])
						: NO_SIGN;

	for (size_t i = 0; i < count; i++)
		if (sections[i].sh_type == SHT_STRTAB && (sections[i].sh_flags & SHF_ALLOC))
			return min_u64(sign, sign_in_table(fd, &sections[i]));
	return sign;
}

static int open_if_mapped(u32 pid, const char *path, const struct mapping *mapping)
{
	struct stat status;
	int fd = locate_open(pid, path, true, &status);

	if (fd < 0 || status.st_ino == mapping->inode)
		return fd;
	close(fd);
	return -1;
}

/* A short command has ended by now, and a deleted program is there only through the process. */
static int open_program(const struct process *process, const struct mapping *mapping)
{
	int fd = open_if_mapped(0, text_label("/proc/%u/exe", process->pid).s, mapping);

	if (fd < 0 && process->parent_pid)
		fd = open_if_mapped(process->parent_pid, mapping->path, mapping);
	return fd < 0 ? open_if_mapped(0, mapping->path, mapping) : fd;
}

static size_t sign_of_region(struct runtimes *runtimes, const struct process *process,
			     const struct mapping *mapping)
{
	const char *name = strrchr(mapping->path, '/');

	for (size_t sign = 0; name && sign < NO_SIGN; sign++)
		if (signs[sign].library && starts_with(name + 1, signs[sign].library))
			return sign;
	if (!name || !mapping->inode || strstr(name, ".so"))
		return NO_SIGN;

	u64 key[] = { (uintptr_t)mapping->path, mapping->inode };
	size_t *known = map_find_key(&runtimes->programs, key, sizeof(key));
	AUTO_CLOSE int fd = known ? -1 : open_program(process, mapping);

	if (fd >= 0) {
		known = map_slot_key(&runtimes->programs, key, sizeof(key), sizeof(*known));
		*known = sign_in_program(fd);
	}
	return known ? *known : NO_SIGN;
}

static u64 regions_hash(const struct process *process)
{
	const struct region *first = process->regions.at;

	return process->regions.len ? first->start + (uintptr_t)first->mapping.path +
					      (process->regions.len << 48)
				    : 0;
}

void runtimes_watch(struct runtimes *runtimes, struct processes *all, u32 pid)
{
	struct runtime_watch *watched = map_slot(&runtimes->watched, pid, sizeof(*watched));

	if (!watched->pid)
		*watched = (struct runtime_watch){ pid, NO_SIGN };
	process_learn(all, processes_get(all, pid));
}

void runtimes_find(struct runtimes *runtimes, struct processes *all, runtime_fn *found,
		   void *context)
{
	map_each(struct runtime_watch, watched, &runtimes->watched) {
		const struct process *process = map_find(&all->by_pid, watched->pid);
		size_t sign = NO_SIGN;

		if (!process)
			map_remove(&runtimes->watched, watched);
		if (!process || !process->regions.len ||
		    regions_hash(process) == watched->regions_hash)
			continue;
		vec_each(region, &process->regions)
			sign = min_u64(sign, sign_of_region(runtimes, process, &region->mapping));
		if (sign != watched->sign)
			found(context, watched->pid, sign < NO_SIGN ? signs[sign].runtime : "");
		watched->sign = sign;
		watched->regions_hash = regions_hash(process);
	}
}

void runtimes_free(struct runtimes *runtimes)
{
	map_free(&runtimes->watched);
	map_free(&runtimes->programs);
}
