/* The page's markup, styles and scripts, put together from the files in page/. */
#pragma once

#include "base/text.h"

/* The page up to the place of its data. The caller frees it. */
strbuf assets_page_head(void);
/* The rest. */
const char *assets_page_tail(void);
