#include "sym/confined/demangle.h"

#include <setjmp.h>
#include <string.h>

#include "sym/symtab.h"

/* Last, because it defines ARRAY_SIZE too. */
#include <libiberty/demangle.h>

struct result {
	char text[MAX_DEMANGLED_BYTES];
	size_t length;
	jmp_buf full;
};

/* Each back reference can double a name, and libiberty offers no other way to stop. */
static void append(const char *piece, size_t size, void *context)
{
	struct result *result = context;
	size_t taken = min_u64(size, sizeof(result->text) - result->length);

	memcpy(result->text + result->length, piece, taken);
	result->length += taken;
	if (taken < size)
		longjmp(result->full, 1);
}

/* Old Rust names are valid C++ names too, so Rust goes first. */
static bool fill(struct result *result, const char *name)
{
	if (setjmp(result->full))
		return true;
	if (rust_demangle_callback(name, DMGL_NO_OPTS, append, result))
		return true;
	result->length = 0;
	return cplus_demangle_v3_callback(name, DMGL_NO_OPTS, append, result);
}

char *demangle_symbol(const char *symbol)
{
	struct result result = { .length = 0 };
	AUTO_FREE char *name = xstrdup(symbol);

	symtab_trim_name(name);
	return fill(&result, name) ? xstrndup(result.text, result.length) : TAKE(name);
}
