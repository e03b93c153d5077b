/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What a blocked thread waits for. An object is one word, which says what it is without a lookup:
 * its kind, its flags, and 48 bits that tell it from others. Threads that wait for the same thing
 * in the same way have the same word. Recordings store these values: never renumber them.
 */
#pragma once

#include "core/types.h"

enum object_kind {
	OBJECT_NONE = 0,
	OBJECT_FUTEX = 1,     /* a futex whose use is not known */
	OBJECT_LOCK = 2,      /* a futex that is known to be a mutex */
	OBJECT_CONDITION = 3, /* a futex that is waited on as conditions and semaphores are */
	OBJECT_KERNEL_LOCK = 4,
	OBJECT_FILE = 5,
	OBJECT_PIPE = 6,
	OBJECT_SOCKET = 7,
	OBJECT_POLL = 8,  /* an epoll instance, or the descriptors of a poll or select */
	OBJECT_EVENT = 9, /* an eventfd, a timerfd, a signalfd and the like */
	OBJECT_IPC = 10,  /* a System V semaphore set or message queue */
	OBJECT_KIND_COUNT
};

enum object_flag {
	OBJECT_SHARED = 1,   /* a futex that other processes can use */
	OBJECT_ACCEPTED = 2, /* a socket that listens, is bound to serve, or came from accept */
	OBJECT_OPENED = 4,   /* a socket that this side connected to a server */
	OBJECT_WRITING = 8,  /* the wait is for room to write, not for data */
	OBJECT_JOIN = 16,    /* a futex that the kernel wakes when a thread exits */
	OBJECT_DEVICE = 32,  /* an OBJECT_EVENT that is a terminal or another character device */
};

CORE_INLINE u64 object_of(u8 kind, u8 flags, u64 identity)
{
	return (u64)kind << 56 | (u64)flags << 48 | (identity & ((1ULL << 48) - 1));
}

CORE_INLINE u8 object_kind(u64 object)
{
	return object >> 56;
}

CORE_INLINE bool object_has(u64 object, enum object_flag flag)
{
	return object >> 48 & flag;
}
