#include "sym/symtab.h"

#include <stdint.h>
#include <string.h>

enum { MAX_NAME = 4096, MAX_NAME_BYTES = 1 << 27, MAX_UNSIZED = 1 << 16 };

void symtab_add(struct symtab *table, u64 start, u64 size, const char *name, u32 rank)
{
	size_t length = strnlen(name, MAX_NAME);
	size_t at = table->names.len;

	if (!length || at > MAX_NAME_BYTES)
		return;
	*vec_slot(&table->names, at + length) = '\0';
	memcpy(table->names.at + at, name, length);
	vec_push(&table->symbols,
		 (struct symbol){ start, (u32)min_u64(size, UINT32_MAX), (u32)at, rank });
}

/* The best of several aliases comes last, where a search ends. */
static int by_start_then_rank(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(b->rank, a->rank) ?: COMPARE(b->name, a->name);
}

void symtab_sort(struct symtab *table)
{
	vec_sort(&table->symbols, by_start_then_rank);
	for (size_t i = 1; i < table->symbols.len; i++) {
		struct symbol *symbol = &table->symbols.at[i];

		if (!symbol->size && symbol[-1].start == symbol->start)
			symbol->size = symbol[-1].size;
	}
}

const struct symbol *symtab_symbol_at(const struct symtab *table, u64 address)
{
	size_t low = 0, high = table->symbols.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (table->symbols.at[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return NULL;

	const struct symbol *symbol = &table->symbols.at[low - 1];

	return address - symbol->start < (symbol->size ?: MAX_UNSIZED) ? symbol : NULL;
}

const char *symtab_find(const struct symtab *table, u64 address)
{
	const struct symbol *symbol = symtab_symbol_at(table, address);

	return symbol ? symtab_name(table, symbol) : NULL;
}

void symtab_free(struct symtab *table)
{
	vec_free(&table->symbols);
	vec_free(&table->names);
	*table = (struct symtab){ 0 };
}

u32 symtab_rank(const char *name)
{
	return (u32)(min_u64(strspn(name, "_"), 3) * MAX_NAME + strnlen(name, MAX_NAME - 1));
}

void symtab_trim_name(char *name)
{
	static const char *const suffixes[] = { "@",	 ".isra.", ".constprop.", ".part.",
						".cold", ".llvm.", ".lto_priv." };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		char *at = strstr(name, suffixes[i]);

		if (at && at != name)
			*at = '\0';
	}
}
