/* One ELF file: its function names and call frame information, read once and kept in memory. */
#pragma once

#include <elfutils/libdw.h>

#include "base/map.h"
#include "sym/symbols.h"
#include "sym/symtab.h"

struct binary {
	struct build_id build_id;
	char *debug_link; /* the name of its separate debug file, or NULL */
	u32 debug_crc;
	bool has_all_symbols; /* not only the exported ones */
	struct symtab symtab;

	VEC(struct segment {
		u64 offset;
		u64 size;
		u64 address;
	})
	segments;
	Elf *elf;
	Dwarf_CFI *eh_frame;
	Elf *debug_elf;
	Dwarf *dwarf;	   /* only if it has .debug_frame */
	struct map frames; /* address -> Dwarf_Frame *, which may be NULL */
	void *image;	   /* behind `elf`, for the vDSO */
};

/* NULL if it is no ELF program or library. The descriptor is not kept. */
struct binary *binary_read(int fd);
/* This process's own vDSO, or NULL. */
struct binary *binary_of_vdso(void);
void binary_free(struct binary *binary);

/* Adds what a separate debug file knows, if it belongs to this binary. */
bool binary_add_debug_file(struct binary *binary, int fd);

/* The address, as the file's own tables count, of an offset in the file; NEVER if not code. */
u64 binary_address(const struct binary *binary, u64 offset);
/* How to find the caller at that address, or NULL. The binary owns it. */
Dwarf_Frame *binary_frame(struct binary *binary, u64 address);

struct build_id build_id_in_notes(const void *notes, size_t size);
bool build_id_equal(const struct build_id *a, const struct build_id *b);
