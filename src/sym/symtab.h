/* Names for ranges of addresses: of an ELF file, of the kernel, or of JIT code. */
#pragma once

#include "base/text.h"

/* A zeroed one is empty. */
struct symtab {
	VEC(struct symbol {
		u64 start;
		u32 size;
		u32 name; /* an offset in `names` */
		u32 rank; /* of several at one address, the lowest is kept */
	})
	symbols;
	strbuf names;
};

/* A size of 0 reaches to the next symbol. */
void symtab_add(struct symtab *table, u64 start, u64 size, const char *name, u32 rank);
/* Needed between adding and finding. */
void symtab_sort(struct symtab *table);
/* NULL if no symbol holds the address. Valid until the next symtab_add. */
const char *symtab_find(const struct symtab *table, u64 address);
void symtab_free(struct symtab *table);

/* Ranks the aliases of a function so that `read` comes before `__libc_read`. */
u32 symtab_rank(const char *name);
