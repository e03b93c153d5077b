/* The code that each process has mapped. */
#pragma once

#include "sym/jit.h"
#include "sym/locate.h"

struct region {
	u64 start; /* what later mappings have left of `mapping` */
	u64 end;
	struct mapping mapping; /* its path is interned */
	bool searched;
	struct binary *binary;
};

struct process {
	u32 pid;
	u32 parent_pid;
	bool known; /* all its mappings are, so /proc need not be read */
	bool gone;
	u64 next_read_ns;
	VEC(struct region) regions; /* sorted, without overlaps */
	struct jit_map jit;
};

struct processes {
	bool live;
	struct map by_pid;
	struct map paths;
	struct library library;
};

void processes_free(struct processes *all);
RETURNS_NONNULL struct process *processes_get(struct processes *all, u32 pid);
/* The same for a process that is new, or runs a new program: it has no mappings. */
RETURNS_NONNULL struct process *processes_renew(struct processes *all, u32 pid);
void processes_sweep(struct processes *all);

void process_map(struct processes *all, struct process *process, const struct mapping *mapping);
/* Reads /proc/PID/maps, if the process is live and not known. */
void process_learn(struct processes *all, struct process *process);

/* What is at an address of a process. */
struct place {
	const struct mapping *mapping; /* NULL if no code is mapped there */
	bool is_file;
	struct binary *binary; /* NULL if the file was not found */
	u64 address;	       /* in the binary's terms; without one, the offset in the file */
};

/* The result is valid until the process's mappings change. */
struct place process_place(struct processes *all, struct process *process, u64 address);
