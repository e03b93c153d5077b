#include "sym/symtab.h"

#include <stdint.h>
#include <string.h>

enum { MAX_NAME = 4096, MAX_NAME_BYTES = 1 << 30, MAX_UNSIZED = 1 << 16 };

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

static int by_start_then_rank(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->name, b->name);
}

void symtab_sort(struct symtab *table)
{
	size_t kept = 0;

	vec_sort(&table->symbols, by_start_then_rank);
	vec_each(symbol, &table->symbols) {
		struct symbol *last = kept ? &table->symbols.at[kept - 1] : NULL;

		if (!last || last->start != symbol->start)
			table->symbols.at[kept++] = *symbol;
		else if (!last->size)
			last->size = symbol->size;
	}
	table->symbols.len = kept;
}

const char *symtab_find(const struct symtab *table, u64 address)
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

	if (address - symbol->start >= (symbol->size ? symbol->size : MAX_UNSIZED))
		return NULL;
	return table->names.at + symbol->name;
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
