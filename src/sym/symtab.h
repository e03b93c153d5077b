/* Names for ranges of addresses: of an ELF file, of the kernel, or of JIT code. */
#pragma once

#include "base/text.h"

/* A zeroed one is empty. */
struct symtab {
	VEC(struct symbol {
		u64 start;
		u32 size;
		u32 name; /* an offset in `names` */
		u32 rank; /* of several at one address, the lowest is found */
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
const struct symbol *symtab_symbol_at(const struct symtab *table, u64 address);
void symtab_free(struct symtab *table);

static inline const char *symtab_name(const struct symtab *table, const struct symbol *symbol)
{
	return table->names.at + symbol->name;
}

static inline u64 symtab_bytes(const struct symtab *table)
{
	return table->symbols.cap * sizeof(struct symbol) + table->names.cap;
}

/* Ranks the aliases of a function so that `read` comes before `__libc_read`. */
u32 symtab_rank(const char *name);
/* Drops a symbol version, and the suffixes of a compiler's partial copies of a function. */
void symtab_trim_name(char *name);
