/* What a system call of this machine's architecture says about why a thread blocks in it. */
#pragma once

#include "core/state.h"

/* Beyond enum reason: the answer depends on the file that the first argument names. */
enum { SYSCALL_READS = 0x80, SYSCALL_WRITES = 0x81 };

/* An enum reason, SYSCALL_READS or SYSCALL_WRITES. A negative number is a page fault. */
u8 syscall_reason(long number);
