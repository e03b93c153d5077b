/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the uprobe program sends. */
#pragma once

#include "core/types.h"

/* Room for 260,000 hits, unless --buffer says otherwise. */
enum { PROBE_HITS_BYTES = 8 << 20 };

struct probe_hit {
	u64 time_ns;
	u32 tid;
	u32 cookie; /* given when the probe was attached */
	u32 lost;   /* how many hits had been dropped before this one */
	u32 cpu;
};
