/* Finds the file behind a mapping, checks that it is the right one, and has the parser read it. */
#pragma once

#include "base/error.h"
#include "sym/parser.h"

struct elf_file {
	struct elf_facts facts;
	u32 number;	   /* in the parser, which may have forgotten it since */
	bool unusable;	   /* it is not ELF, or it made the parser fail */
	bool debug_failed; /* its debug file made the parser fail */
};

/* The files seen so far. A zeroed one is empty. */
struct library {
	u32 options; /* enum symbols_option */
	struct error *debuginfod_failure;
	struct parser parser;
	struct map by_file; /* what fstat says -> struct elf_file */
	struct elf_file vdso;
};

void library_free(struct library *library);

/* Whose view of the file system to try before our own. Both are 0 for a trace. */
struct viewpoint {
	u32 pid;
	u32 parent_pid;
};

/* The parser holds the result. NULL if the file is gone, replaced, unreadable or unusable. */
struct elf_file *library_find(struct library *library, const struct mapping *mapping,
			      struct viewpoint viewpoint);
