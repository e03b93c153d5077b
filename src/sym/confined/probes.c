#include "sym/confined/probes.h"

#include <gelf.h>

#include "base/cursor.h"
#include "base/text.h"
#include "sym/confined/demangle.h"
#include "sym/probe_points.h"

enum { NT_STAPSDT = 3 };

struct elf_reader {
	Elf *elf;
	bool with_functions;
	bool is_library;
	u32 stack_uses;
	u64 usdt_base; /* the address of .stapsdt.base, or 0 */
	VEC(GElf_Phdr) segments;
	byte_vec *bytes;
};

static void append(byte_vec *bytes, const void *data, size_t size)
{
	memcpy(vec_slot(bytes, bytes->len + size - 1) + 1 - size, data, size);
}

/* 0 unless a segment with that permission holds the address. */
static u64 file_offset(const struct elf_reader *reader, u64 address, u32 permission)
{
	vec_each(segment, &reader->segments)
		if (address && (segment->p_flags & permission) &&
		    address - segment->p_vaddr < segment->p_filesz)
			return address - segment->p_vaddr + segment->p_offset;
	return 0;
}

static void add_point(struct elf_reader *reader, bool is_usdt, u64 address, u64 semaphore,
		      const char *name)
{
	u64 words[] = { is_usdt, file_offset(reader, address, PF_X),
			file_offset(reader, semaphore, PF_W) };

	if (!words[1])
		return;
	append(reader->bytes, words, sizeof(words));
	append(reader->bytes, name, strlen(name) + 1);
}

static void read_usdt_note(struct elf_reader *reader, struct cursor note)
{
	bool wide = gelf_getclass(reader->elf) == ELFCLASS64;
	u64 address = wide ? cursor_u64(&note) : cursor_u32(&note);
	u64 base = wide ? cursor_u64(&note) : cursor_u32(&note);
	u64 semaphore = wide ? cursor_u64(&note) : cursor_u32(&note);
	u64 shift = reader->usdt_base && base ? reader->usdt_base - base : 0; /* by prelinking */
	const char *provider = cursor_string(&note);
	AUTO_FREE char *name = xasprintf("%s:%s", provider, cursor_string(&note));

	if (!note.overrun)
		add_point(reader, true, address + shift, semaphore ? semaphore + shift : 0, name);
}

static void read_usdt_notes(struct elf_reader *reader, Elf_Data *data)
{
	size_t at = 0, name_at, body_at;
	GElf_Nhdr header;

	while (data && (at = gelf_getnote(data, at, &header, &name_at, &body_at)))
		if (header.n_type == NT_STAPSDT)
			read_usdt_note(reader,
				       cursor_over((u8 *)data->d_buf + body_at, header.n_descsz,
						   BYTE_ORDER == BIG_ENDIAN));
}

static u32 stack_use_of(const struct elf_reader *reader, const GElf_Sym *symbol, const char *name)
{
	/* The C library offers swapcontext to every program, and does not call it. */
	bool used = symbol->st_shndx == SHN_UNDEF || !reader->is_library;

	if ((used && starts_with(name, "swapcontext")) || strstr(name, "jump_fcontext"))
		return STACK_SWITCHED;
	if (starts_with(name, "__cxa_begin_catch") || strstr(name, "rust_eh_personality"))
		return STACK_CATCHES;
	if (starts_with(name, "__cxa_throw") || starts_with(name, "__gxx_personality") ||
	    starts_with(name, "_Unwind_RaiseException"))
		return STACK_THROWS;
	return 0;
}

/* A compiler's clone of a function stands for it, but a piece that was split off does not. */
static void add_function(struct elf_reader *reader, u64 address, const char *symbol)
{
	if (strstr(symbol, ".cold") || strstr(symbol, ".part."))
		return;

	bool has_suffix = !(reader->stack_uses & STACK_GO);
	AUTO_FREE char *plain = xstrndup(symbol, strcspn(symbol, has_suffix ? ".@" : ""));
	AUTO_FREE char *demangled = demangle_symbol(plain);

	add_point(reader, false, address, 0, demangled);
}

static void read_symbols(struct elf_reader *reader, Elf_Data *data, size_t strings)
{
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(reader->elf, strings, symbol.st_name);

		if (!name || !*name)
			continue;
		reader->stack_uses |= stack_use_of(reader, &symbol, name);
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
			add_function(reader, symbol.st_value, name);
	}
}

static void survey_section(struct elf_reader *reader, Elf_Scn *section, const GElf_Shdr *header,
			   const char *name)
{
	Elf_Data *dynamic = header->sh_type == SHT_DYNAMIC ? elf_getdata(section, NULL) : NULL;
	GElf_Dyn entry;

	if (!strcmp(name, ".stapsdt.base"))
		reader->usdt_base = header->sh_addr;
	if (!strcmp(name, ".go.buildinfo") || strstr(name, ".gopclntab"))
		reader->stack_uses |= STACK_GO;
	/* Of the files that can be loaded anywhere, only programs have an entry for debuggers. */
	for (int i = 0; dynamic && gelf_getdyn(dynamic, i, &entry); i++)
		reader->is_library &= entry.d_tag != DT_DEBUG;
}

static void read_section(struct elf_reader *reader, Elf_Scn *section, const GElf_Shdr *header,
			 const char *name)
{
	if (header->sh_type == SHT_NOTE && !strcmp(name, ".note.stapsdt"))
		read_usdt_notes(reader, elf_getdata(section, NULL));
	if (reader->with_functions &&
	    (header->sh_type == SHT_SYMTAB || header->sh_type == SHT_DYNSYM))
		read_symbols(reader, elf_getdata(section, NULL), header->sh_link);
}

static void each_section(struct elf_reader *reader, __typeof__(read_section) *visit)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(reader->elf, &names))
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(reader->elf, section));)
		if (gelf_getshdr(section, &header))
			visit(reader, section, &header,
			      elf_strptr(reader->elf, names, header.sh_name) ?: "");
}

void probes_read(int fd, bool with_functions, byte_vec *bytes)
{
	struct elf_reader reader = { .with_functions = with_functions, .bytes = bytes };
	GElf_Phdr segment;
	GElf_Ehdr header;

	elf_version(EV_CURRENT);
	reader.elf = elf_begin(fd, ELF_C_READ, NULL);
	reader.is_library = gelf_getehdr(reader.elf, &header) && header.e_type == ET_DYN;
	for (int i = 0; gelf_getphdr(reader.elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			vec_push(&reader.segments, segment);
	vec_slot(bytes, 2 * sizeof(u32) - 1);
	each_section(&reader, survey_section);
	each_section(&reader, read_section);
	memcpy(bytes->at, (u32[]){ reader.is_library, reader.stack_uses }, 2 * sizeof(u32));
	vec_free(&reader.segments);
	elf_end(reader.elf);
}
