/* Where a thread left the CPU and what it waited for there, kept once for all spans that share it.
 */
#pragma once

#include "analysis/evidence.h"

struct wait_site {
	u32 stack;
	/* The rest is set only for a block on an object. */
	u32 thread; /* an index, as is `holder` */
	struct block_shape shape;
	u32 holder;	 /* who had the lock for longest, if `held_percent` is not 0 */
	u8 held_percent; /* of the block, rounded down */
};

/* A zeroed one is empty. Site 0 says nothing. */
struct wait_sites {
	VEC(struct wait_site) all;
	struct map numbers;
};

/* Call it as the model delivers the span. */
u32 wait_site_of(struct wait_sites *sites, const struct evidence *evidence,
		 const struct thread *thread, const struct thread_span *span);
/* These two are for after model_finish, when objects have their names. */
enum block_kind wait_site_kind(const struct evidence *evidence, const struct wait_site *site);
/* "mutex cache_mu", or NULL if there is no more to say than the reason. The caller frees it. */
char *wait_site_object(const struct evidence *evidence, const struct wait_site *site);
void wait_sites_free(struct wait_sites *sites);
