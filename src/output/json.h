/*
 * json-c, for output. It answers a failed allocation with NULL, which is also its JSON null, so
 * each call that allocates is wrapped to end the program as our own allocators do.
 */
#pragma once

#include <json-c/json.h>

#include "base/fatal.h"

static inline struct json_object *json_must_exist(struct json_object *value)
{
	if (!value)
		fatal_out_of_memory();
	return value;
}

static inline const char *json_must_print(const char *text)
{
	if (!text)
		fatal_out_of_memory();
	return text;
}

static inline void json_must_add(int status)
{
	if (status)
		fatal_out_of_memory();
}

#define json_object_new_array() json_must_exist(json_object_new_array())
#define json_object_new_array_ext(...) json_must_exist(json_object_new_array_ext(__VA_ARGS__))
#define json_object_new_boolean(...) json_must_exist(json_object_new_boolean(__VA_ARGS__))
#define json_object_new_double_s(...) json_must_exist(json_object_new_double_s(__VA_ARGS__))
#define json_object_new_int(...) json_must_exist(json_object_new_int(__VA_ARGS__))
#define json_object_new_int64(...) json_must_exist(json_object_new_int64(__VA_ARGS__))
#define json_object_new_object() json_must_exist(json_object_new_object())
#define json_object_new_string(...) json_must_exist(json_object_new_string(__VA_ARGS__))
#define json_object_new_uint64(...) json_must_exist(json_object_new_uint64(__VA_ARGS__))
#define json_object_array_add(...) json_must_add(json_object_array_add(__VA_ARGS__))
#define json_object_object_add(...) json_must_add(json_object_object_add(__VA_ARGS__))
#define json_object_to_json_string_ext(...) \
	json_must_print(json_object_to_json_string_ext(__VA_ARGS__))
