/* Finds the files that hold a program's code. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

struct code_file {
	int fd;
	struct stat status;
	const char *path; /* as its process sees it; raw bytes */
	u32 pid;	  /* that has it mapped or is about to; 0 if none is known */
};

/* `file` is only lent. An error ends the walk. */
typedef struct error *code_file_visitor(void *context, const struct code_file *file);

/*
 * Visits the files that `pid` has mapped as code, its executable first, also inside a container. If
 * they cannot be listed, the error has an errnum.
 */
MUST_USE struct error *code_files_of_process(u32 pid, code_file_visitor *visit, void *context);
/* Visits the file that execvp would run for `command`, if there is one. */
MUST_USE struct error *code_file_of_command(const char *command, u32 pid, code_file_visitor *visit,
					    void *context);
MUST_USE struct error *code_file_at(const char *path, u32 pid, code_file_visitor *visit,
				    void *context);
