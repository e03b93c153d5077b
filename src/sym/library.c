#include "sym/library.h"

#include "sym/debuginfod.h"
#include "sym/locate.h"

#define DEBUG_ROOT "/usr/lib/debug"

/* False if the parser failed, or found no ELF file. */
static bool read_facts(struct library *library, struct elf_file *file, u32 kind, u64 flags, int fd)
{
	struct question question = { kind, file->number, .number = flags };
	struct answer answer = parser_ask(&library->parser, question, fd, NULL, 0);
	struct elf_facts *facts = &file->facts;

	if (answer.size != sizeof(*facts))
		return false;
	memcpy(facts, answer.data, sizeof(*facts));
	facts->build_id.size = (u8)min_u64(facts->build_id.size, BUILD_ID_MAX);
	facts->debug_link[sizeof(facts->debug_link) - 1] = '\0';
	facts->shared_link[sizeof(facts->shared_link) - 1] = '\0';
	if (strchr(facts->debug_link, '/'))
		facts->debug_link[0] = '\0';
	return true;
}

static bool read_elf(struct library *library, struct elf_file *file, u64 flags, int fd)
{
	file->number = parser_add_file(&library->parser);
	file->unusable = !read_facts(library, file, ASK_READ_ELF, flags, fd);
	if (file->unusable)
		parser_forget_file(&library->parser, file->number);
	return !file->unusable;
}

static bool needs_debug_file(const struct library *library, const struct elf_file *file)
{
	return !file->debug_failed &&
	       (!file->facts.has_all_symbols ||
		((library->options & SYMBOLS_LINES) && !file->facts.has_lines));
}

/* Takes over `path`. */
static void try_debug_file(struct library *library, struct elf_file *file, u32 pid, char *path)
{
	struct stat status;
	AUTO_CLOSE int fd =
		needs_debug_file(library, file) ? locate_open(pid, path, true, &status) : -1;

	free(path);
	if (fd >= 0)
		file->debug_failed = !read_facts(library, file, ASK_READ_DEBUG, 0, fd);
}

/* The places that GDB documents. */
static void find_debug_file(struct library *library, struct elf_file *file, u32 pid,
			    const char *path)
{
	const char *link = file->facts.debug_link, *slash = strrchr(path, '/');
	int folder = slash ? (int)(slash - path) : 0;

	if (file->facts.build_id.size)
		try_debug_file(library, file, pid,
			       xasprintf(DEBUG_ROOT "/.build-id/%s.debug",
					 build_id_text(&file->facts.build_id, "/").s));
	if (!*link)
		return;
	try_debug_file(library, file, pid, xasprintf("%.*s/%s", folder, path, link));
	try_debug_file(library, file, pid, xasprintf("%.*s/.debug/%s", folder, path, link));
	try_debug_file(library, file, pid, xasprintf(DEBUG_ROOT "%.*s/%s", folder, path, link));
}

static void fetch_debug_file(struct library *library, struct elf_file *file)
{
	char *path = NULL;

	if ((library->options & SYMBOLS_DEBUGINFOD) && !library->debuginfod_failure &&
	    file->facts.build_id.size && needs_debug_file(library, file))
		library->debuginfod_failure = debuginfod_fetch(&file->facts.build_id, &path);
	if (path)
		try_debug_file(library, file, 0, path);
}

/* The parser may choose among the files of one folder only. Returns false if there is none. */
static bool find_shared_dwarf(struct library *library, struct elf_file *file, u32 pid)
{
	const char *name = strstr(file->facts.shared_link, "/.dwz/");

	if (!name || strstr(name, "..") || file->debug_failed)
		return false;

	struct stat status;
	AUTO_FREE char *path = xasprintf(DEBUG_ROOT "%s", name);
	AUTO_CLOSE int fd = locate_open(pid, path, true, &status);

	if (fd >= 0)
		file->debug_failed = !read_facts(library, file, ASK_READ_SHARED, 0, fd);
	return fd >= 0;
}

static u64 unix_ns(struct timespec time)
{
	return (u64)time.tv_sec * NS_PER_S + (u64)time.tv_nsec;
}

static struct elf_file *read_once(struct library *library, int fd, const struct stat *status,
				  u32 pid, const char *path)
{
	u64 key[] = { status->st_dev, status->st_ino, (u64)status->st_size,
		      unix_ns(status->st_mtim) };
	struct elf_file *file = map_slot_key(&library->by_file, key, sizeof(key), sizeof(*file));
	u64 flags = library->options & SYMBOLS_LINES ? READ_LINES : 0;

	/* There is a second round only if the debug file made the parser fail. */
	while (!file->unusable && !parser_use_file(&library->parser, file->number) &&
	       read_elf(library, file, flags, fd)) {
		find_debug_file(library, file, pid, path);
		if (pid)
			find_debug_file(library, file, 0, path);
		fetch_debug_file(library, file);
		if (!find_shared_dwarf(library, file, pid) && pid)
			find_shared_dwarf(library, file, 0);
	}
	return file->unusable ? NULL : file;
}

/* The very file that is mapped, even if deleted. This needs CAP_CHECKPOINT_RESTORE. */
static struct elf_file *by_map_files(struct library *library, const struct mapping *mapping,
				     u32 pid)
{
	struct label path = text_label("/proc/%u/map_files/%llx-%llx", pid, mapping->start,
				       mapping->start + mapping->length);
	struct stat status;
	AUTO_CLOSE int fd = locate_open(0, path.s, true, &status);

	if (fd < 0 || status.st_ino != mapping->inode)
		return NULL;
	return read_once(library, fd, &status, pid, mapping->path);
}

/*
 * Device numbers are no help: overlayfs and btrfs report others to stat than in a mapping. Inode
 * numbers are reused at once, but then the change time gives the new file away.
 */
static struct elf_file *by_path(struct library *library, const struct mapping *mapping, u32 pid,
				const char *path)
{
	struct stat status;
	AUTO_CLOSE int fd = locate_open(pid, path, true, &status);

	if (fd < 0)
		return NULL;
	if (!mapping->build_id.size &&
	    (status.st_ino != mapping->inode || unix_ns(status.st_ctim) > mapping->mapped_unix_ns))
		return NULL;

	struct elf_file *file = read_once(library, fd, &status, pid, mapping->path);

	if (file && mapping->build_id.size &&
	    !build_id_equal(&file->facts.build_id, &mapping->build_id))
		return NULL;
	return file;
}

/* `perf record` keeps a copy of each binary that it saw. */
static struct elf_file *in_perf_cache(struct library *library, const struct mapping *mapping)
{
	const char *home = getenv("HOME");

	if (!home || !mapping->build_id.size)
		return NULL;

	AUTO_FREE char *path = xasprintf("%s/.debug/.build-id/%s/elf", home,
					 build_id_text(&mapping->build_id, "/").s);

	return by_path(library, mapping, 0, path);
}

static struct elf_file *find_vdso(struct library *library, const struct mapping *mapping, bool live)
{
	struct elf_file *vdso = &library->vdso;

	if (vdso->unusable || (!parser_use_file(&library->parser, vdso->number) &&
			       !read_elf(library, vdso, READ_VDSO, -1)))
		return NULL;
	/* A 32-bit process has another. */
	if (live ? mapping->start >> 32 != 0
		 : build_id_equal(&vdso->facts.build_id, &mapping->build_id))
		return vdso;
	return NULL;
}

struct elf_file *library_find(struct library *library, const struct mapping *mapping,
			      struct viewpoint viewpoint)
{
	struct elf_file *file = NULL;

	if (!strcmp(mapping->path, "[vdso]"))
		return find_vdso(library, mapping, viewpoint.pid);
	if (viewpoint.pid)
		file = by_map_files(library, mapping, viewpoint.pid)
			       ?: by_path(library, mapping, viewpoint.pid, mapping->path);
	if (!file && viewpoint.parent_pid)
		file = by_path(library, mapping, viewpoint.parent_pid, mapping->path);
	if (!file)
		file = by_path(library, mapping, 0, mapping->path);
	return file ?: in_perf_cache(library, mapping);
}

void library_free(struct library *library)
{
	parser_free(&library->parser);
	map_free(&library->by_file);
	error_free(library->debuginfod_failure);
}
