/* Writes Protocol Buffers messages into a byte vector. */
#pragma once

#include "base/vec.h"

/* A negative number is passed as its 64-bit two's complement. */
void proto_number(byte_vec *buffer, u32 field, u64 value);
void proto_string(byte_vec *buffer, u32 field, const char *text);
/* Appends fields that were written elsewhere. */
void proto_fields(byte_vec *buffer, const byte_vec *fields);
/* The fields written between these two form a message. proto_end takes what proto_begin gave. */
size_t proto_begin(byte_vec *buffer, u32 field);
void proto_end(byte_vec *buffer, size_t start);
