/* C++ and Rust names, without their parameters. */
#pragma once

enum { MAX_DEMANGLED_BYTES = 4096 };

/* NULL if `name` is not mangled. A longer result than the limit is cut. The caller frees. */
char *demangle_name(const char *name);
