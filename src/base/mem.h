/* Allocation that aborts when memory runs out, and cleanup at the end of a scope. */
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "core/types.h"

#define PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define RETURNS_NONNULL __attribute__((returns_nonnull))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

RETURNS_NONNULL void *xcalloc(size_t count, size_t size);
RETURNS_NONNULL void *xreallocarray(void *memory, size_t count, size_t size);
RETURNS_NONNULL char *xstrdup(const char *string);
RETURNS_NONNULL char *xstrndup(const char *string, size_t length);
RETURNS_NONNULL PRINTF(1, 2) char *xasprintf(const char *format, ...);
RETURNS_NONNULL PRINTF(1, 0) char *xvasprintf(const char *format, va_list args);
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

void cleanup_free(void *pointer);
void cleanup_fd(int *fd);
void cleanup_file(FILE **file);

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(cleanup_free)
#define AUTO_CLOSE CLEANUP(cleanup_fd) /* negative is none */
#define AUTO_FCLOSE CLEANUP(cleanup_file)

/* Moves a pointer out of a variable that has a cleanup. */
#define TAKE(variable)                                    \
	({                                                \
		__typeof__(variable) taken_ = (variable); \
		(variable) = NULL;                        \
		taken_;                                   \
	})
