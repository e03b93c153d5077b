#include "base/error.h"

#include <errno.h>
#include <string.h>

#define FORMATTED(last)                                \
	({                                             \
		va_list args;                          \
		va_start(args, last);                  \
		char *string = xvasprintf(last, args); \
		va_end(args);                          \
		string;                                \
	})

static struct error *make(enum error_kind kind, char *message)
{
	struct error *error = NEW(struct error);

	error->kind = kind;
	error->message = message;
	return error;
}

static struct error *join(struct error *error, const char *a, const char *between, const char *b)
{
	char *message = xasprintf("%s%s%s", a, between, b);

	free(error->message);
	error->message = message;
	return error;
}

struct error *error_new(const char *format, ...)
{
	return make(ERROR_FAILED, FORMATTED(format));
}

struct error *error_usage(const char *format, ...)
{
	return make(ERROR_USAGE, FORMATTED(format));
}

struct error *error_denied(const char *format, ...)
{
	return make(ERROR_DENIED, FORMATTED(format));
}

/* The fix for a shortage, which is the same whichever call it was that failed; or NULL. */
static const char *fix_of(int errnum)
{
	return errnum == EMFILE	  ? "raise `ulimit -n`"
	       : errnum == ENOMEM ? "free some, or raise `ulimit -v`"
				  : NULL;
}

struct error *error_errno(int errnum, const char *format, ...)
{
	struct error *error = make(ERROR_FAILED, FORMATTED(format));

	error->errnum = errnum;
	join(error, error->message, ": ", strerror(errnum));
	return fix_of(errnum) ? join(error, error->message, "; ", fix_of(errnum)) : error;
}

struct error *error_context(struct error *error, const char *format, ...)
{
	if (!error)
		return NULL;

	AUTO_FREE char *context = FORMATTED(format);

	return join(error, context, ": ", error->message);
}

struct error *error_fix(struct error *error, const char *format, ...)
{
	if (!error || fix_of(error->errnum))
		return error;

	AUTO_FREE char *fix = FORMATTED(format);

	return join(error, error->message, "; ", fix);
}

struct error *error_as_denied(struct error *error)
{
	error->kind = ERROR_DENIED;
	return error;
}

struct error *error_first(struct error *first, struct error *second)
{
	if (!first)
		return second;
	error_free(second);
	return first;
}

void error_free(struct error *error)
{
	if (error)
		free(error->message);
	free(error);
}
