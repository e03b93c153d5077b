/* Reads one copy of a stack from the kernel. */
#pragma once

#include "bpf/stacks_shared.h"
#include "sym/symbols.h"

/* Names its frames, and fills in the slots of `known`, by which the kernel will recognise it. */
struct named_stack stack_copy_read(const struct stack_copy *copy, struct symbols *symbols,
				   struct known_stack *known);
