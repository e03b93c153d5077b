/* The names that a page's columns refer to, which are fewer once detail has been reduced. */
#pragma once

#include "output/table.h"
#include "views/timeline/timeline.h"

/* The `Texts` of page/types.js, as JSON. The caller frees it. */
char *texts_json(const struct timeline *timeline);
/* Raw bytes as clean text; NULL gives a null. */
struct json_object *json_clean_string(const char *bytes);
