/* C++ and Rust names, without their parameters. */
#pragma once

enum { MAX_DEMANGLED_BYTES = 4096 };

/* A name as people know it. A longer result than the limit is cut. The caller frees it. */
char *demangle_symbol(const char *symbol);
