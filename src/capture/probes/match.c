#include "capture/probes/match.h"

#include "base/text.h"
#include "sym/confined/demangle.h"

#define MARK_PREFIX "schedwhy:"

u32 probe_match_mark(const struct probe_point *point, char **name)
{
	static const struct {
		const char *suffix;
		u32 action;
	} marks[] = { { "__begin", PROBE_BEGINS },
		      { "__end", PROBE_ENDS },
		      { "__instant", PROBE_MARKS_INSTANT } };

	if (!point->is_usdt || !starts_with(point->name, MARK_PREFIX))
		return 0;

	const char *rest = point->name + strlen(MARK_PREFIX);

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		size_t length = sub_or_zero(strlen(rest), strlen(marks[i].suffix));

		if (!strcmp(rest + length, marks[i].suffix)) {
			*name = xstrndup(rest, length);
			return marks[i].action;
		}
	}
	return 0;
}

static u32 match_marked(const struct span_spec *spec, const struct probe_point *point, char **name)
{
	u32 actions = probe_match_mark(point, name);

	if (!actions || !spec->name || !strcmp(spec->name, *name))
		return actions;
	free(TAKE(*name));
	return 0;
}

static bool is_named(const struct probe_point *point, const char *name)
{
	AUTO_FREE char *demangled = name && starts_with(name, "_Z") ? demangle_symbol(name) : NULL;

	return name && !strcmp(point->name, demangled ?: name);
}

u32 probe_match(const struct span_spec *spec, const struct probe_point *point, char **name)
{
	u32 actions = 0;

	if (spec->kind == SPAN_MARKED)
		return match_marked(spec, point, name);
	if (point->is_usdt != (spec->kind == SPAN_USDT))
		return 0;
	if (is_named(point, spec->begin))
		actions = spec->kind == SPAN_CALL ? PROBE_BEGINS | PROBE_ENDS_ON_RETURN
			  : spec->end		  ? PROBE_BEGINS
						  : PROBE_MARKS_INSTANT;
	if (is_named(point, spec->end))
		actions |= PROBE_ENDS;
	if (actions)
		*name = xstrdup(spec->name);
	return actions;
}

/* These return twice, were never called, or look at their return address. */
static bool needs_return_address(const char *function)
{
	static const char *const names[] = { "start",  "setjmp",      "sigsetjmp",  "vfork",
					     "clone",  "clone3",      "getcontext", "setcontext",
					     "dlopen", "dlmopen",     "dlsym",	    "dlvsym",
					     "mcount", "swapcontext", "restore_rt", "backtrace" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(function + strspn(function, "_"), names[i]))
			return true;
	return false;
}

/*
 * An unwinder stops at the address that a return probe leaves on the stack, and the program aborts.
 * An exception that leaves a function of a program which never catches would do that anyway.
 */
struct error *probe_check_return(const struct span_spec *spec, u32 stack_uses, bool in_library)
{
	const char *cause = stack_uses & STACK_GO	  ? "Go moves its stacks"
			    : stack_uses & STACK_SWITCHED ? "the program switches between stacks"
			    : needs_return_address(spec->begin)
				    ? "the function depends on its return address"
				    : NULL;

	if (cause)
		return error_new("%s, so a probe on the return of %s could crash it; use "
				 "func:START,END, which probes only entries",
				 cause, spec->begin);
	if (!spec->nothrow && (stack_uses & (STACK_CATCHES | (in_library ? STACK_THROWS : 0))))
		return error_new(
			"it uses exceptions, and one that left %s through a return probe "
			"would abort the program; use func:START,END, or nothrow:%s if none "
			"ever leaves it",
			spec->begin, spec->begin);
	return NULL;
}
