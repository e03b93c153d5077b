/* Asks the parser for the names of addresses, and remembers them as clean text. */
#pragma once

#include "sym/process.h"

struct code_name {
	char *frames; /* one per line, innermost first; NULL if there is no name */
	u64 address;  /* in the file's own terms; NEVER if there is no such file or code */
};

/* A zeroed one is empty. What the calls return is valid until the next call. */
struct name_cache {
	struct map names; /* the file, its version and the offset -> struct code_name */
	u64 bytes;
};

void names_free(struct name_cache *cache);

struct code_name names_in_file(struct name_cache *cache, struct processes *all,
			       struct process *process, struct region *region, u64 address);
/* The parser must hold the map. */
const char *names_in_jit(struct name_cache *cache, struct parser *parser, const struct jit_map *map,
			 u64 address);
const char *names_of_variable(struct name_cache *cache, struct processes *all,
			      struct process *process, u64 address);
/* A kernel symbol as it is shown. */
const char *names_in_kernel(struct name_cache *cache, const char *symbol);
