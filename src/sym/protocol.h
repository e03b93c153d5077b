/*
 * What schedwhy asks its confined parser, and what that answers. The parser can open nothing: it is
 * handed one descriptor at a time. Its answers are trusted no more than the files that it read.
 */
#pragma once

#include "sym/symbols.h"

/* A process that is started under this name is the parser. */
#define PARSER_NAME "schedwhy-parser"
/* The function of CPython that runs a function of the script. */
#define PYTHON_INTERPRETER "_PyEval_EvalFrameDefault"

enum { MAX_FRAME_CHAIN = 128 };
enum { MAX_MESSAGE_BYTES = 96 << 10, MAX_UNWIND_REGIONS = 512, MAX_UNWIND_STACK = 64 << 10 };

enum question_kind {
	/* These come with a descriptor. The first three are answered with a struct elf_facts. */
	ASK_READ_ELF,	   /* `number` holds READ_* flags */
	ASK_READ_DEBUG,	   /* a separate debug file, which is used if it belongs to `file` */
	ASK_READ_SHARED,   /* the file that `shared_link` names */
	ASK_READ_PERF_MAP, /* the lines that were added since it was last asked */
	ASK_READ_PROBES, /* the first piece of what probes_read gives, with functions if `number` */

	ASK_MORE_PROBES, /* the piece that starts at `address` */
	ASK_FORGET,
	/*
	 * The frames at the file offset `address`, innermost first and
	 * separated by NULs. The value is the
	 * address in the file's own terms, or NEVER if the offset holds no code.
	 */
	ASK_CODE_NAME,
	/* The variable that lies `number` bytes above where the code at `address` is mapped. */
	ASK_DATA_NAME,
	/*
	 * The data is a struct unwind_question, and the answer a struct unwound. If the walk came
	 * to an address outside the regions, that is the value; otherwise it is NEVER.
	 */
	ASK_UNWIND,
};

enum { READ_VDSO = BIT(0) /* the parser's own, and no descriptor */, READ_LINES = BIT(1) };

struct question {
	u32 kind;
	u32 file; /* the asker numbers the files, from 1 */
	u64 address;
	u64 number;
};

/* Followed by the data. */
struct answer_header {
	u64 held_bytes; /* for all files together */
	u64 value;
};

struct elf_facts {
	struct build_id build_id;
	u8 has_all_symbols; /* not only the exported ones */
	u8 has_lines;
	u8 is_go;
	char debug_link[256];  /* the name of its separate debug file, or "" */
	char shared_link[256]; /* the path of DWARF that it shares with others, or "" */
};

#define FILE_NONE 0U	    /* code without a readable file */
#define FILE_UNMAPPED (~0U) /* no code at all */

/* Followed by the regions, and then the copy of the stack. */
struct unwind_question {
	u64 registers[UNWIND_REGISTERS];
	u64 frame_chain[MAX_FRAME_CHAIN];
	u64 frame_chain_count;
	u32 region_count;
	u32 stack_size;
	struct unwind_region {
		u64 start;
		u64 end;
		u64 offset; /* of `start`, in the file */
		u32 file;
		u32 padding;
	} regions[];
};
