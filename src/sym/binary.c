/*
 * Files are read, never mapped: their owner could cut a mapped file short and kill us with SIGBUS.
 */
#include "sym/binary.h"

#include <gelf.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <zlib.h>

#include <elfutils/libdwelf.h>

#include "base/cursor.h"
#include "base/text.h"

/* No more than this is read of a section, or of all DWARF sections together. */
#define MAX_SECTION_BYTES (512ULL << 20)
#define MAX_CHECKSUM_BYTES (4ULL << 30)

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

		if (name && symbol.st_shndx != SHN_UNDEF &&
		    (type == STT_FUNC || type == STT_GNU_IFUNC))
			/* Without a size it must not swallow the stripped functions after it. */
			symtab_add(&binary->symtab, symbol.st_value,
				   max_u64(symbol.st_size, header->sh_type == SHT_DYNSYM), name,
				   symtab_rank(name));
	}
	binary->has_all_symbols |= data && header->sh_type == SHT_SYMTAB;
}

/* What a file's section headers promise. */
struct survey {
	bool too_big;
	bool has_debug_frame;
	bool is_go;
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
	u64 table_bytes = 0;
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
		table_bytes += is_table ? size : 0;
		survey.too_big |= is_table && size > MAX_SECTION_BYTES;
		survey.too_big |= table_bytes > 2 * MAX_SECTION_BYTES;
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
	symtab_sort(&binary->symtab);

	/* libdw inflates all DWARF sections at once. Go has frame pointers, so spare it that. */
	if (binary->dwarf || !survey->has_debug_frame || survey->is_go ||
	    survey->dwarf_bytes >= MAX_SECTION_BYTES)
		return false;
	binary->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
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
	binary->build_id = build_id_of(elf);
	if (link && !strchr(link, '/'))
		binary->debug_link = xstrdup(link);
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

	for (ssize_t size;
	     at < MAX_CHECKSUM_BYTES && (size = pread(fd, block, sizeof(block), (off_t)at)) > 0;
	     at += (u64)size)
		crc = crc32(crc, block, (uInt)size);
	return crc == expected;
}

bool binary_add_debug_file(struct binary *binary, int fd)
{
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

	if (!elf)
		return false;

	struct survey survey = survey_sections(elf);
	struct build_id id = survey.too_big ? (struct build_id){ 0 } : build_id_of(elf);
	bool belongs = binary->build_id.size
			       ? build_id_equal(&id, &binary->build_id)
			       : !survey.too_big && has_checksum(fd, binary->debug_crc);

	if (belongs && read_sections(binary, elf, &survey)) {
		binary->debug_elf = elf;
		elf_cntl(elf, ELF_C_FDDONE);
	} else {
		elf_end(elf);
	}
	return belongs && binary->has_all_symbols;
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

Dwarf_Frame *binary_frame(struct binary *binary, u64 address)
{
	Dwarf_Frame **frame = map_find(&binary->frames, address);

	if (frame)
		return *frame;
	frame = map_slot(&binary->frames, address, sizeof(Dwarf_Frame *));
	if (dwarf_cfi_addrframe(binary->eh_frame, address, frame) &&
	    dwarf_cfi_addrframe(dwarf_getcfi(binary->dwarf), address, frame))
		*frame = NULL;
	return *frame;
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	for (Dwarf_Frame **frame = map_first(&binary->frames); frame; frame = map_next(frame))
		free(*frame);
	map_free(&binary->frames);
	if (binary->eh_frame)
		dwarf_cfi_end(binary->eh_frame);
	dwarf_end(binary->dwarf);
	elf_end(binary->debug_elf);
	elf_end(binary->elf);
	symtab_free(&binary->symtab);
	vec_free(&binary->segments);
	free(binary->debug_link);
	free(binary->image);
	free(binary);
}
