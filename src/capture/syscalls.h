/* What a system call of this machine's architecture says about why a thread blocks in it. */
#pragma once

#include "bpf/objects_shared.h"
#include "core/reason.h"

/* An enum reason, SYSCALL_READS or SYSCALL_WRITES. A negative number is a page fault. */
u8 syscall_reason(long number);
enum call_class syscall_class(long number);
