#include "import/perf/chains.h"

#include <linux/perf_event.h>
#include <sys/utsname.h>

#include "base/text.h"

#define KERNEL_PATH "[kernel.kallsyms]"
#define MISC_HAS_BUILD_ID (1U << 14)
#define MAX_KEPT_BYTES (256U << 20)

struct kept {
	enum { KEPT_CHAIN, KEPT_MAPPING, KEPT_FORK, KEPT_EXEC } kind;
	u32 size;
	u32 pid;
	u32 parent_pid;
	union {
		struct perf_stack stack;
		struct mapping mapping;
	};
	u64 data[]; /* the bytes of the stack, or the path */
};

struct chains {
	const struct perf_file *file;
	struct symbols *symbols;
	char *release;
	bool same_host;
	bool same_machine; /* the architecture */
	u64 dropped;
	u64 recorded_unix_ns;
	VEC(struct kept *) kept; /* by token */
	u32_vec free_tokens;
	size_t kept_bytes;
	u32_vec stack_ids; /* by the id that `symbols` gives */
};

struct chains *chains_new(const struct perf_file *file, u64 recorded_unix_ns)
{
	const struct source_info *info = &file->reader->info;
	struct chains *chains = NEW(struct chains);
	struct utsname names = { 0 };

	chains->file = file;
	chains->symbols = symbols_new(file->stacks.symbol_options);
	chains->release = xstrdup(info->kernel ?: "");
	uname(&names);
	chains->same_host = info->hostname && !strcmp(info->hostname, names.nodename);
	chains->same_machine = info->machine && !strcmp(info->machine, names.machine);
	chains->recorded_unix_ns = recorded_unix_ns;
	vec_push(&chains->kept, NULL);
	return chains;
}

void chains_free(struct chains *chains)
{
	if (!chains)
		return;
	vec_each(kept, &chains->kept)
		free(*kept);
	vec_free(&chains->kept);
	vec_free(&chains->free_tokens);
	vec_free(&chains->stack_ids);
	symbols_free(chains->symbols);
	free(chains->release);
	free(chains);
}

static struct kept *kept_new(int kind, u32 pid, size_t data_size)
{
	struct kept *kept = xcalloc(1, sizeof(*kept) + data_size);

	kept->kind = kind;
	kept->size = sizeof(*kept) + data_size;
	kept->pid = pid;
	return kept;
}

static u32 keep(struct chains *chains, struct kept *kept)
{
	u32 token = chains->kept.len;

	if (chains->kept_bytes > MAX_KEPT_BYTES) {
		chains->dropped += kept->kind == KEPT_CHAIN;
		free(kept);
		return 0;
	}
	if (chains->free_tokens.len)
		token = chains->free_tokens.at[--chains->free_tokens.len];
	*vec_slot(&chains->kept, token) = kept;
	chains->kept_bytes += kept->size;
	return token;
}

static struct cursor copy_to(u8 *to, struct cursor from)
{
	size_t size = cursor_left(&from);

	return cursor_over(memcpy(to, from.at, size), size, from.big_endian);
}

u32 chains_keep_stack(struct chains *chains, u32 pid, struct perf_stack stack)
{
	if (!stack.register_mask || !chains->same_machine)
		stack.user.end = stack.user.at;

	size_t chain_size = cursor_left(&stack.chain);
	struct kept *kept = kept_new(KEPT_CHAIN, pid, chain_size + cursor_left(&stack.user));

	kept->stack = stack;
	kept->stack.chain = copy_to((u8 *)kept->data, stack.chain);
	kept->stack.user = copy_to((u8 *)kept->data + chain_size, stack.user);
	return keep(chains, kept);
}

/* False for a mapping that is not code. */
static bool read_file_identity(struct mapping *mapping, u16 misc, struct cursor *body)
{
	const u32 executable = 4;

	if (misc & MISC_HAS_BUILD_ID) {
		mapping->build_id.size = min_u64(cursor_u8(body), BUILD_ID_MAX);
		cursor_take(body, 3);
		cursor_copy(body, mapping->build_id.bytes, BUILD_ID_MAX);
	} else {
		cursor_u64(body); /* the device */
		mapping->inode = cursor_u64(body);
		cursor_u64(body); /* its generation */
	}

	u32 protection = cursor_u32(body);

	cursor_u32(body); /* flags */
	return protection & executable;
}

u32 chains_keep_mapping(struct chains *chains, bool mmap2, u16 misc, struct cursor body)
{
	struct mapping mapping = { .mapped_unix_ns = chains->recorded_unix_ns };
	u32 pid = cursor_u32(&body);

	cursor_u32(&body); /* the tid */
	mapping.start = cursor_u64(&body);
	mapping.length = cursor_u64(&body);
	mapping.offset = cursor_u64(&body);

	bool code = mmap2 ? read_file_identity(&mapping, misc, &body)
			  : !(misc & PERF_RECORD_MISC_MMAP_DATA);
	const char *path = cursor_string(&body);
	bool kernel = starts_with(path, KERNEL_PATH);
	const struct build_id *listed =
		map_find_key(&chains->file->build_ids, path, strlen(kernel ? KERNEL_PATH : path));

	if (listed && !mapping.build_id.size)
		mapping.build_id = *listed;
	if (!chains->same_host)
		mapping.inode = 0;
	/* The kernel's mapping is named after a symbol, whose address stands for the offset. */
	if (kernel)
		symbols_trace_kernel(chains->symbols, chains->release,
				     mapping.build_id.size ? &mapping.build_id : NULL,
				     path + strlen(KERNEL_PATH), mapping.offset);
	if (body.overrun || !code || pid == TID_NONE)
		return 0;

	struct kept *kept = kept_new(KEPT_MAPPING, pid, strlen(path) + 1);

	kept->mapping = mapping;
	kept->mapping.path = memcpy(kept->data, path, strlen(path) + 1);
	return keep(chains, kept);
}

u32 chains_keep_fork(struct chains *chains, u32 parent_pid, u32 pid)
{
	if (parent_pid == pid)
		return 0;

	struct kept *kept = kept_new(KEPT_FORK, pid, 0);

	kept->parent_pid = parent_pid;
	return keep(chains, kept);
}

u32 chains_keep_exec(struct chains *chains, u32 pid)
{
	return keep(chains, kept_new(KEPT_EXEC, pid, 0));
}

u32 chains_redeem(struct chains *chains, struct trace *trace, u32 token)
{
	AUTO_FREE struct kept *kept = TAKE(chains->kept.at[token]);

	vec_push(&chains->free_tokens, token);
	chains->kept_bytes -= kept->size;
	if (kept->kind == KEPT_MAPPING)
		symbols_map(chains->symbols, kept->pid, &kept->mapping);
	else if (kept->kind == KEPT_FORK)
		symbols_fork(chains->symbols, kept->parent_pid, kept->pid);
	else if (kept->kind == KEPT_EXEC)
		symbols_exec(chains->symbols, kept->pid);
	if (kept->kind != KEPT_CHAIN)
		return 0;

	struct named_stack stack = symbols_perf_stack(chains->symbols, kept->pid, kept->stack);
	u32 *id = vec_slot(&chains->stack_ids, stack.id);

	if (stack.is_new)
		*id = trace_stack(trace, stack.text);
	return *id;
}

void chains_explain(const struct chains *chains, struct trace *trace)
{
	const string_vec *notes = symbols_notes(chains->symbols);

	vec_each(note, notes)
		trace_note(trace, "%s", *note);
	if (chains->dropped)
		trace_note(trace,
			   "[no stack] holds %s that did not fit in memory; record smaller ones, "
			   "with --call-graph dwarf,4096.",
			   text_count(chains->dropped, "stack").s);
}
