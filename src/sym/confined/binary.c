/*
 * Files are read, never mapped: their owner could cut a mapped file short and kill us with SIGBUS.
 */
#include "sym/confined/binary.h"

#include <gelf.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <elfutils/libdwelf.h>

/* No more than this is read of a section, or of all DWARF sections together. */
#define MAX_SECTION_BYTES (192ULL << 20)
/* A debug file without a build id is recognised by a checksum of all of it. */
#define MAX_CHECKSUM_BYTES (512LL << 20)

enum { MAX_CACHED_FRAMES = 1 << 14, BYTES_PER_FRAME = 1024 };

static struct build_id build_id_of(Elf *elf)
{
	const void *bytes;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
	struct build_id id = { 0 };

	if (size > 0) {
		id.size = (u8)min_u64((u64)size, BUILD_ID_MAX);
		memcpy(id.bytes, bytes, id.size);
	}
	return id;
}

static void add_symbols(struct binary *binary, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);
		const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);

		if (!name || symbol.st_shndx == SHN_UNDEF)
			continue;
		/* Without a size it must not swallow the stripped functions after it. */
		if (type == STT_FUNC || type == STT_GNU_IFUNC)
			symtab_add(&binary->functions, symbol.st_value,
				   max_u64(symbol.st_size, header->sh_type == SHT_DYNSYM), name,
				   symtab_rank(name));
		else if (type == STT_OBJECT && symbol.st_size)
			symtab_add(&binary->variables, symbol.st_value, symbol.st_size, name,
				   symtab_rank(name));
	}
	binary->facts.has_all_symbols |= data && header->sh_type == SHT_SYMTAB;
}

/* What a file's section headers promise. */
struct survey {
	bool too_big;
	bool has_debug_frame;
	bool is_go;
	u64 table_bytes;
	u64 dwarf_bytes;
};

/* What a section takes in memory: the libraries inflate a compressed one whole. */
static u64 size_of_section(Elf *elf, const GElf_Shdr *header)
{
	if (!(header->sh_flags & SHF_COMPRESSED))
		return header->sh_size;

	size_t size = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)header->sh_offset, size, ELF_T_CHDR);

	if (!data)
		return header->sh_size;
	return max_u64(header->sh_size, gelf_getclass(elf) == ELFCLASS32
						? ((const Elf32_Chdr *)data->d_buf)->ch_size
						: ((const Elf64_Chdr *)data->d_buf)->ch_size);
}

static struct survey survey_sections(Elf *elf)
{
	struct survey survey = { 0 };
	size_t names = 0;
	GElf_Shdr header;

	elf_getshdrstrndx(elf, &names);
	if (gelf_getshdr(elf_getscn(elf, names), &header) &&
	    size_of_section(elf, &header) > MAX_SECTION_BYTES)
		return (struct survey){ .too_big = true };
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
			continue;

		const char *name = elf_strptr(elf, names, header.sh_name) ?: "";
		bool is_table = header.sh_type != SHT_PROGBITS || strstr(name, "_frame");
		u64 size = min_u64(size_of_section(elf, &header), MAX_SECTION_BYTES + 1);

		/* Any number of sections can name the same bytes, and each is read by itself. */
		survey.table_bytes += is_table ? size : 0;
		survey.too_big |= is_table && size > MAX_SECTION_BYTES;
		survey.too_big |= survey.table_bytes > 2 * MAX_SECTION_BYTES;
		survey.has_debug_frame |= !strcmp(name, ".debug_frame");
		survey.is_go |= !strcmp(name, ".gopclntab");
		if (starts_with(name, ".debug_"))
			survey.dwarf_bytes += size;
		else if (starts_with(name, ".zdebug_")) /* its header does not give its size */
			survey.dwarf_bytes += MAX_SECTION_BYTES;
	}
	return survey;
}

/* Returns whether `elf` must stay open, for its .debug_frame. */
static bool read_sections(struct binary *binary, Elf *elf, const struct survey *survey)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
			add_symbols(binary, elf, section, &header);
	symtab_sort(&binary->functions);
	symtab_sort(&binary->variables);

	/* libdw inflates all DWARF sections at once. Go has frame pointers, so spare it that. */
	if (binary->dwarf || !survey->has_debug_frame || survey->is_go ||
	    survey->dwarf_bytes >= MAX_SECTION_BYTES)
		return false;
	binary->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	binary->section_bytes += binary->dwarf ? survey->dwarf_bytes : 0;
	return binary->dwarf != NULL;
}

static void read_segments(struct binary *binary)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(binary->elf, i, &header); i++)
		if (header.p_type == PT_LOAD && (header.p_flags & PF_X))
			vec_push(&binary->segments,
				 (struct segment){ header.p_offset, header.p_filesz,
						   header.p_vaddr });
}

static struct binary *binary_of_elf(Elf *elf)
{
	struct survey survey = survey_sections(elf);

	if (elf_kind(elf) != ELF_K_ELF || survey.too_big) {
		elf_end(elf);
		return NULL;
	}

	struct binary *binary = NEW(struct binary);
	const char *link = dwelf_elf_gnu_debuglink(elf, &binary->debug_crc);

	binary->elf = elf;
	binary->section_bytes = survey.table_bytes;
	binary->facts.build_id = build_id_of(elf);
	binary->facts.is_go = survey.is_go;
	snprintf(binary->facts.debug_link, sizeof(binary->facts.debug_link), "%s", link ?: "");
	read_segments(binary);
	read_sections(binary, elf, &survey);
	binary->eh_frame = dwarf_getcfi_elf(elf);
	elf_cntl(elf, ELF_C_FDDONE);
	return binary;
}

struct binary *binary_read(int fd)
{
	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

	return elf ? binary_of_elf(elf) : NULL;
}

struct binary *binary_of_vdso(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;

	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	AUTO_FREE char *image = memcpy(xcalloc(1, size), header, size);

	elf_version(EV_CURRENT);

	Elf *elf = elf_memory(image, size);
	struct binary *binary = elf ? binary_of_elf(elf) : NULL;

	if (binary)
		binary->image = TAKE(image);
	return binary;
}

static bool has_checksum(int fd, u32 expected)
{
	u8 block[1 << 16];
	uLong crc = 0;
	u64 at = 0;
	struct stat status;

	if (fstat(fd, &status) || status.st_size > MAX_CHECKSUM_BYTES)
		return false;
	for (ssize_t size;
	     at < MAX_CHECKSUM_BYTES && (size = pread(fd, block, sizeof(block), (off_t)at)) > 0;
	     at += (u64)size)
		crc = crc32(crc, block, (uInt)size);
	return crc == expected;
}

void binary_add_debug_file(struct binary *binary, int fd)
{
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

	if (!elf)
		return;

	struct survey survey = survey_sections(elf);
	struct build_id id = survey.too_big ? (struct build_id){ 0 } : build_id_of(elf);
	bool belongs = binary->facts.build_id.size
			       ? build_id_equal(&id, &binary->facts.build_id)
			       : !survey.too_big && has_checksum(fd, binary->debug_crc);

	if (belongs && read_sections(binary, elf, &survey)) {
		binary->debug_elf = elf;
		binary->section_bytes += survey.table_bytes;
		elf_cntl(elf, ELF_C_FDDONE);
	} else {
		elf_end(elf);
	}
}

u64 binary_address(const struct binary *binary, u64 offset)
{
	for (size_t i = 0; i < binary->segments.len; i++) {
		const struct segment *segment = &binary->segments.at[i];

		if (offset - segment->offset < segment->size)
			return offset - segment->offset + segment->address;
	}
	return NEVER;
}

u64 binary_mapped_address(const struct binary *binary, u64 offset)
{
	for (size_t i = 0; i < binary->segments.len; i++) {
		const struct segment *segment = &binary->segments.at[i];

		if (offset < segment->offset + segment->size)
			return offset - segment->offset + segment->address;
	}
	return NEVER / 2;
}

static void forget_frames(struct binary *binary)
{
	map_each(Dwarf_Frame *, frame, &binary->frames)
		free(*frame);
	map_free(&binary->frames);
}

Dwarf_Frame *binary_frame(struct binary *binary, u64 address)
{
	Dwarf_Frame **frame = map_find(&binary->frames, address);

	if (frame)
		return *frame;
	if (map_count(&binary->frames) == MAX_CACHED_FRAMES)
		forget_frames(binary);
	frame = map_slot(&binary->frames, address, sizeof(Dwarf_Frame *));
	if (dwarf_cfi_addrframe(binary->eh_frame, address, frame) &&
	    dwarf_cfi_addrframe(dwarf_getcfi(binary->dwarf), address, frame))
		*frame = NULL;
	return *frame;
}

u64 binary_bytes(const struct binary *binary)
{
	return binary->section_bytes + symtab_bytes(&binary->functions) +
	       symtab_bytes(&binary->variables) + map_count(&binary->frames) * BYTES_PER_FRAME;
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	forget_frames(binary);
	if (binary->eh_frame)
		dwarf_cfi_end(binary->eh_frame);
	dwarf_end(binary->dwarf);
	elf_end(binary->debug_elf);
	elf_end(binary->elf);
	symtab_free(&binary->functions);
	symtab_free(&binary->variables);
	vec_free(&binary->segments);
	free(binary->image);
	free(binary);
}
