/* One ELF file: its symbols and call frame information, read once and kept in memory. */
#pragma once

#include "base/map.h"
#include "sym/confined/go.h"
#include "sym/confined/lines.h"
#include "sym/protocol.h"
#include "sym/symtab.h"

struct binary {
	struct elf_facts facts;
	u32 debug_crc;
	struct symtab functions;
	struct symtab variables;

	VEC(struct segment {
		u64 offset;
		u64 size;
		u64 address;
	})
	segments; /* of code */
	Elf *elf;
	Dwarf_CFI *eh_frame;
	Elf *debug_elf;
	Dwarf *dwarf; /* only for .debug_frame, or for lines */
	Elf *shared_elf;
	Dwarf *shared_dwarf;
	bool wants_lines;
	struct line_index lines;
	struct go_table go;
	struct map frames; /* address -> Dwarf_Frame *, which may be NULL */
	void *image;	   /* behind `elf`, for the vDSO */
	u64 section_bytes; /* of those that the libraries keep */
};

/* NULL if it is no ELF program or library. The descriptor is not kept. */
struct binary *binary_read(int fd, bool wants_lines);
/* This process's own vDSO, or NULL. */
struct binary *binary_of_vdso(void);
void binary_free(struct binary *binary);
/* About how much memory it holds. */
u64 binary_bytes(const struct binary *binary);

/* Adds what a separate debug file knows, if it belongs to this binary. */
void binary_add_debug_file(struct binary *binary, int fd);
/* The same for the file into which dwz moved the DWARF that several binaries share. */
void binary_add_shared_dwarf(struct binary *binary, int fd);

/* The address, as the file's own tables count, of an offset in the file; NEVER if not code. */
u64 binary_address(const struct binary *binary, u64 offset);
/* The same for the offset at which a mapping of code starts, which is rounded down to a page. */
u64 binary_mapped_address(const struct binary *binary, u64 offset);
/* How to find the caller at that address, or NULL. It is valid until the next call. */
Dwarf_Frame *binary_frame(struct binary *binary, u64 address);
