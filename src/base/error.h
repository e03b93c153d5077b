/* A call that can fail returns an error object, or NULL. Only cli/ prints one. */
#pragma once

#include "base/mem.h"

enum error_kind {
	ERROR_FAILED,
	ERROR_USAGE,  /* the command line is wrong */
	ERROR_DENIED, /* not allowed or not supported here: another backend may do */
};

struct error {
	enum error_kind kind;
	int errnum;    /* 0 unless a system call failed */
	char *message; /* one line, lower case, no full stop: "cause; fix" */
};

#define MUST_USE __attribute__((warn_unused_result))

MUST_USE PRINTF(1, 2) struct error *error_new(const char *format, ...);
MUST_USE PRINTF(1, 2) struct error *error_usage(const char *format, ...);
MUST_USE PRINTF(1, 2) struct error *error_denied(const char *format, ...);
/* The message ends in ": " and the text for `errnum`, with the fix if that is a shortage. */
MUST_USE PRINTF(2, 3) struct error *error_errno(int errnum, const char *format, ...);
/* These put "context: " before the message, or "; fix" after it. NULL passes through. */
MUST_USE PRINTF(2, 3) struct error *error_context(struct error *error, const char *format, ...);
MUST_USE PRINTF(2, 3) struct error *error_fix(struct error *error, const char *format, ...);
/* Makes it an ERROR_DENIED. */
MUST_USE struct error *error_as_denied(struct error *error);
/* Returns `first` if set, freeing `second`; else `second`. For cleanup that can fail too. */
MUST_USE struct error *error_first(struct error *first, struct error *second);
void error_free(struct error *error);

#define TRY(call)                              \
	do {                                   \
		struct error *error_ = (call); \
		if (error_)                    \
			return error_;         \
	} while (0)
