/* SPDX-License-Identifier: MIT */
/*
 * Marks spans and instants of a C or C++ program for `schedwhy requests --span marked`.
 *
 *     SCHEDWHY_BEGIN("request");
 *     ...
 *     SCHEDWHY_INSTANT("cache miss");
 *     ...
 *     SCHEDWHY_END("request");
 *
 * In C++, SCHEDWHY_SCOPE("request") begins a span that ends with the block, however that is left.
 *
 * A name is a string literal. A span begins and ends on one thread, and spans may nest. Each mark
 * is one no-op instruction and a USDT note (provider "schedwhy"), so there is nothing to link, and
 * stripping the program keeps the marks. They compile to nothing with SCHEDWHY_DISABLE defined, and
 * anywhere but on Linux for x86-64 or arm64.
 */
#ifndef SCHEDWHY_H
#define SCHEDWHY_H

#define SCHEDWHY_BEGIN(name) SCHEDWHY_MARK_(name, "__begin")
#define SCHEDWHY_END(name) SCHEDWHY_MARK_(name, "__end")
#define SCHEDWHY_INSTANT(name) SCHEDWHY_MARK_(name, "__instant")
#ifdef __cplusplus
#define SCHEDWHY_SCOPE(name) SCHEDWHY_SCOPE_(name, __COUNTER__)
#endif

/* The rest is not for use by programs. */

#define SCHEDWHY_MARK_(name, suffix)            \
	do {                                    \
		(void)sizeof("" name);          \
		SCHEDWHY_PROBE_(#name, suffix); \
	} while (0)

#if defined(__linux__) && defined(__LP64__) && (defined(__x86_64__) || defined(__aarch64__)) && \
	!defined(SCHEDWHY_DISABLE)
/* The note holds the probe's address, a base for prelinking, no semaphore and no arguments. */
#define SCHEDWHY_PROBE_(quoted_name, suffix)                                             \
	__asm__("7701: nop\n"                                                            \
		".ifndef _.stapsdt.base\n"                                               \
		".pushsection .stapsdt.base, \"aG\", @progbits, .stapsdt.base, comdat\n" \
		".weak _.stapsdt.base\n"                                                 \
		".hidden _.stapsdt.base\n"                                               \
		"_.stapsdt.base: .byte 0\n"                                              \
		".popsection\n"                                                          \
		".endif\n"                                                               \
		".pushsection .note.stapsdt, \"?\", @note\n"                             \
		".p2align 2\n"                                                           \
		".long 8, 7703f - 7702f, 3\n"                                            \
		".asciz \"stapsdt\"\n"                                                   \
		"7702: .quad 7701b, _.stapsdt.base, 0\n"                                 \
		".asciz \"schedwhy\"\n"                                                  \
		".ascii " quoted_name "\n"                                               \
		".asciz \"" suffix "\", \"\"\n"                                          \
		"7703: .p2align 2\n"                                                     \
		".popsection")
#else
#define SCHEDWHY_PROBE_(quoted_name, suffix) (void)0
#endif

#define SCHEDWHY_SCOPE_(name, number) SCHEDWHY_NUMBERED_SCOPE_(name, number)
#define SCHEDWHY_NUMBERED_SCOPE_(name, number) \
	SCHEDWHY_BEGIN(name);                  \
	struct schedwhy_scope_##number {       \
		~schedwhy_scope_##number()     \
		{                              \
			SCHEDWHY_END(name);    \
		}                              \
	} schedwhy_scope_##number##_

#endif
