#include "base/text.h"

#include <string.h>
#include <wchar.h>

#include "core/event.h"

/* Decodes one character of UTF-8 whatever the locale. Returns its length, or 0 if it is broken. */
static size_t decode(const char *text, u32 *code)
{
	static const u32 least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	u8 lead = (u8)text[0];
	size_t length = lead < 0x80 ? 1 : lead < 0xc0 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;

	*code = lead;
	if (length < 2)
		return length;
	if (lead > 0xf4)
		return 0;
	*code = lead & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if (((u8)text[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | ((u8)text[i] & 0x3f);
	}
	if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

/* Not a control, a line or direction mark, or a noncharacter that XML forbids. */
static bool is_harmless(u32 code)
{
	return code >= 0x20 && !(code >= 0x7f && code <= 0x9f) && code != 0x61c &&
	       !(code >= 0x200e && code <= 0x200f) && !(code >= 0x2028 && code <= 0x202e) &&
	       !(code >= 0x2066 && code <= 0x2069) && (code & 0xfffe) != 0xfffe;
}

/* `clean` has room for four bytes per byte, and a NUL. */
static void clean_into(char *clean, const char *bytes)
{
	while (*bytes) {
		u32 code;
		size_t length = decode(bytes, &code);

		if (length && is_harmless(code)) {
			clean = mempcpy(clean, bytes, length);
			bytes += length;
		} else {
			clean += snprintf(clean, 5, "\\x%02x", (u8)*bytes++);
		}
	}
	*clean = 0;
}

char *text_clean(const char *bytes)
{
	char *clean = xcalloc(strlen(bytes) + 1, 4);

	clean_into(clean, bytes);
	return xreallocarray(clean, strlen(clean) + 1, 1);
}

struct label text_comm(const char *comm)
{
	char bytes[COMM_SIZE + 1] = "";
	struct label label;

	memcpy(bytes, comm, strnlen(comm, COMM_SIZE));
	clean_into(label.s, bytes);
	return label;
}

/* Walks `text` while it fits in `columns`. Returns the bytes passed, and their width. */
static size_t measure(const char *text, size_t columns, size_t *width)
{
	size_t at = 0;

	for (*width = 0; text[at];) {
		u32 code;
		size_t length = decode(text + at, &code);
		int cells = code < 0x80 ? 1 : wcwidth((wchar_t)code);
		size_t used = cells < 0 ? 1 : (size_t)cells;

		if (*width + used > columns)
			break;
		*width += used;
		at += length ? length : 1;
	}
	return at;
}

size_t text_width(const char *text)
{
	size_t ascii = 0, width = 0;

	while (text[ascii] && (u8)text[ascii] < 0x80)
		ascii++;
	if (text[ascii])
		measure(text + ascii, (size_t)-1, &width);
	return ascii + width;
}

size_t text_fit(const char *text, size_t columns)
{
	size_t width;

	return measure(text, columns, &width);
}

struct label text_label(const char *format, ...)
{
	struct label label;
	va_list args;

	va_start(args, format);
	vsnprintf(label.s, sizeof(label.s), format, args);
	va_end(args);
	return label;
}

/* These two avoid printf, which would be most of the cost of a streamed row. */
struct label text_number(u64 number)
{
	struct label label;
	size_t length = 1;

	for (u64 rest = number; rest >= 10; rest /= 10)
		length++;
	for (label.s[length] = 0; length--; number /= 10)
		label.s[length] = (char)('0' + number % 10);
	return label;
}

static struct label with_unit(u64 digits, size_t decimals, const char *unit)
{
	struct label label = text_number(digits);
	char *end = label.s + strlen(label.s);

	if (decimals) {
		memmove(end - decimals + 1, end - decimals, decimals);
		*(end++ - decimals) = '.';
	}
	*end++ = ' ';
	memcpy(end, unit, strlen(unit) + 1);
	return label;
}

/* Three digits, in the largest of `units` (each 1,000 times the last) that the value reaches. */
static struct label scaled(u64 count, const char *const *units)
{
	double value = (double)count;

	if (count < 1000)
		return with_unit(count, 0, *units);
	for (; value >= 999.5 && units[1]; units++)
		value /= 1000;

	static const double shifts[] = { 1, 10, 100 };
	size_t decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;

	return with_unit((u64)(value * shifts[decimals] + 0.5), decimals, *units);
}

struct label text_time(u64 ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s", NULL };

	if (!ns)
		return text_label("0");
	if (ns >= 10000 * NS_PER_S)
		return text_label("%.1f h", (double)ns / 3600e9);
	return scaled(ns, units);
}

struct label text_offset(u64 ns)
{
	return text_label("+%llu.%03llu s", ns / NS_PER_S, ns / NS_PER_MS % 1000);
}

struct label text_share(u64 part, u64 whole)
{
	double percent = whole ? 100.0 * (double)part / (double)whole : 0;

	if (!part || !whole)
		return text_label("0%%");
	if (percent < 0.05)
		return text_label("<0.1%%");
	return text_label("%.*f%%", percent < 99.95 ? 1 : 0, percent);
}

struct label text_bytes(u64 bytes)
{
	static const char *const units[] = { "B", "kB", "MB", "GB", "TB", NULL };

	return scaled(bytes, units);
}

struct label text_count(u64 count, const char *noun)
{
	size_t length = strlen(noun);
	bool hissing = length >= 2 && (noun[length - 1] == 's' || !strcmp(noun + length - 2, "ch"));

	return text_label("%llu %s%s", count, noun, count == 1 ? "" : hissing ? "es" : "s");
}

void strbuf_append(strbuf *buffer, const char *text)
{
	size_t length = strlen(text);

	vec_reserve(buffer, buffer->len + length + 1);
	memcpy(buffer->at + buffer->len, text, length + 1);
	buffer->len += length;
}

void strbuf_printf(strbuf *buffer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);
	va_end(args);
	strbuf_append(buffer, text);
}

const char *strbuf_string(const strbuf *buffer)
{
	return buffer->len ? buffer->at : "";
}
