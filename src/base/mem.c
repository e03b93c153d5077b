#include "base/mem.h"

#include <string.h>
#include <unistd.h>

static void *checked(void *memory)
{
	if (!memory)
		fatal_out_of_memory();
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
	return checked(reallocarray(memory, count ? count : 1, size ? size : 1));
}

char *xstrdup(const char *string)
{
	return checked(strdup(string));
}

char *xstrndup(const char *string, size_t length)
{
	return checked(strndup(string, length));
}

char *xvasprintf(const char *format, va_list args)
{
	char *string;

	return checked(vasprintf(&string, format, args) < 0 ? NULL : string);
}

char *xasprintf(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *string = xvasprintf(format, args);
	va_end(args);
	return string;
}

void cleanup_free(void *pointer)
{
	void *memory;

	memcpy(&memory, pointer, sizeof(memory));
	free(memory);
}

void cleanup_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void cleanup_file(FILE **file)
{
	if (*file)
		fclose(*file);
	*file = NULL;
}
