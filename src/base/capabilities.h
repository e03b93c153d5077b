/* The calling thread's capabilities, as masks of 1ULL << CAP_*. */
#pragma once

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/types.h"

struct capabilities {
	u64 permitted;
	u64 effective;
};

static inline struct capabilities capabilities_get(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2] = { 0 };

	syscall(SYS_capget, &header, data);
	return (struct capabilities){ data[0].permitted | (u64)data[1].permitted << 32,
				      data[0].effective | (u64)data[1].effective << 32 };
}

/* Also empties the inheritable set, and with it the ambient one. Returns 0, or -1 with errno. */
static inline int capabilities_set(u64 permitted, u64 effective)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2] = {
		{ .effective = (u32)effective, .permitted = (u32)permitted },
		{ .effective = (u32)(effective >> 32), .permitted = (u32)(permitted >> 32) },
	};

	return (int)syscall(SYS_capset, &header, data);
}
