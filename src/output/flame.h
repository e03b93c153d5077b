/* A flame graph as one SVG file. It is complete as a picture; its script adds zoom and search. */
#pragma once

#include "analysis/stacks.h"

/* The innermost frame of the runnable part of a stack, in folded lines and the flame graph. */
#define CPU_WAIT_FRAME "[CPU wait]"
/* A format for the frame between a stack and that of its waker. */
#define WAKER_FRAME "[woken by %s]"

/* The row's name, with its id where rows are threads or processes. The caller frees it. */
char *stacks_row_title(const struct stack_profile *profile, const struct stack_row *row);

struct flame_caption {
	const char *title; /* these two are clean text */
	const char *about;
	char *const *notes;
	size_t note_count;
};

struct flame *flame_new(void);
/* Copies what it needs from the profile. */
void flame_add(struct flame *graph, const struct stack_profile *profile);
/* Makes it a differential graph, whose colours tell how each box changed since the `old` times. */
void flame_add_compared(struct flame *graph, const struct stack_profile *profile, bool old,
			double scale);
void flame_print(struct flame *graph, FILE *file, const struct flame_caption *caption);
/* Replaces the contents of a file that file_open_output opened. */
MUST_USE struct error *flame_write(struct flame *graph, int fd, const char *path,
				   const struct flame_caption *caption);
void flame_free(struct flame *graph);
