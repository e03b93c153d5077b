/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#pragma once

#include "core/state.h"

/* Beyond enum reason: the answer depends on the file that the first argument names. */
enum { SYSCALL_READS = 0x80, SYSCALL_WRITES = 0x81 };

/* Why a read or write blocks on a file of this st_mode. */
CORE_INLINE u8 reason_of_file(u32 mode, bool writing)
{
	switch (mode & 0170000) {
	case 0010000:
		return writing ? REASON_PIPE_FULL : REASON_PIPE_EMPTY;
	case 0140000:
		return REASON_SOCKET;
	case 0020000:
		return REASON_DEVICE;
	case 0:
		return REASON_EVENT_FD;
	default:
		return REASON_DISK;
	}
}
