/* Turns arbitrary bytes and numbers into text for people. */
#pragma once

#include <string.h>

#include "base/vec.h"

/* A short string by value, for use in one expression: printf("%s", text_time(ns).s). */
struct label {
	char s[72];
};

/*
 * Valid, printable UTF-8: control characters, direction overrides and broken sequences become
 * \xNN. Every name from outside goes through one of these before any output. The caller frees.
 */
char *text_clean(const char *bytes);
struct label text_comm(const char *comm);

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* Terminal columns of clean text, and how many of its bytes fit in `columns`. */
size_t text_width(const char *text);
size_t text_fit(const char *text, size_t columns);

struct label text_number(u64 number);
struct label text_time(u64 ns);		      /* three digits: "950 ns", "19.2 ms", "88.1 s" */
struct label text_offset(u64 ns);	      /* a moment in the window: "+2.005 s" */
struct label text_share(u64 part, u64 whole); /* "25.2%", "0%", "<0.1%", "100%" */
struct label text_bytes(u64 bytes);	      /* "3.4 MB" */
struct label text_count(u64 count, const char *noun); /* "1 thread", "2 threads" */
PRINTF(1, 2) struct label text_label(const char *format, ...);

/* A growing, NUL-terminated string. A zeroed one is empty; release it with vec_free. */
typedef VEC(char) strbuf;

void strbuf_append(strbuf *buffer, const char *text);
PRINTF(2, 3) void strbuf_printf(strbuf *buffer, const char *format, ...);
const char *strbuf_string(const strbuf *buffer);
