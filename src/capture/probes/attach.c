#include "capture/probes/attach.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/map.h"
#include "base/text.h"
#include "capture/probes/match.h"

/* Each holds two descriptors, and takes the kernel tens of milliseconds to remove. */
enum { MAX_UPROBES = 400 };
enum { KERNEL_ENOTSUPP = 524 };

struct wanted_probe {
	const struct span_spec *spec;
	u64 offset;
	u64 semaphore_offset;
	u32 name;
	u32 actions;
};

struct probed_file {
	bool is_library;
	u32 stack_uses;
	VEC(struct wanted_probe) probes;
	struct map attached; /* the pids that have been dealt with; 0 stands for all */
};

struct uprobes {
	const struct bpf_program *program;
	const span_specs *specs;
	bool per_process;
	bool started;
	u32_vec found;	  /* by spec: the actions that have a probe */
	u32 program_uses; /* the stack_uses of the last executable visited */
	struct map files; /* struct probed_file, by what fstat says */
	struct map names; /* u32 ids, from 1 */
	u32 announced_names;
	struct parser parser;
	VEC(char *) notes;
	VEC(struct bpf_link *) links;
};

struct uprobes *uprobes_new(const struct bpf_program *program, const span_specs *specs,
			    bool per_process)
{
	struct uprobes *uprobes = NEW(struct uprobes);

	*uprobes = (struct uprobes){ program, specs, per_process };
	vec_slot(&uprobes->found, specs->len);
	return uprobes;
}

void uprobes_free(struct uprobes *uprobes)
{
	if (!uprobes)
		return;
	vec_each(link, &uprobes->links)
		bpf_link__destroy(*link);
	vec_each(note, &uprobes->notes)
		free(*note);
	map_each(struct probed_file, file, &uprobes->files) {
		vec_free(&file->probes);
		map_free(&file->attached);
	}
	parser_free(&uprobes->parser);
	map_free(&uprobes->files);
	map_free(&uprobes->names);
	vec_free(&uprobes->links);
	vec_free(&uprobes->notes);
	vec_free(&uprobes->found);
	free(uprobes);
}

static u32 name_id(struct uprobes *uprobes, const char *name)
{
	u32 *id = map_slot_key(&uprobes->names, name, strlen(name), sizeof(*id));

	return *id = *id ?: (u32)map_count(&uprobes->names);
}

/* A function is in both symbol tables, and two specs may name one mark. */
static void want_probe(struct probed_file *file, struct wanted_probe probe)
{
	vec_each(other, &file->probes)
		if (other->offset == probe.offset && other->name == probe.name) {
			other->actions |= probe.actions;
			return;
		}
	vec_push(&file->probes, probe);
}

static struct error *read_file(struct uprobes *uprobes, int fd, struct probed_file *file)
{
	CLEANUP(probe_points_free) struct probe_points points = { 0 };
	bool with_functions = false;

	vec_each(spec, uprobes->specs)
		with_functions |= spec->kind == SPAN_CALL || spec->kind == SPAN_FUNCTIONS;
	TRY(probe_points_read(&uprobes->parser, fd, with_functions, &points));
	file->is_library = points.is_library;
	file->stack_uses = points.stack_uses;
	vec_each(spec, uprobes->specs)
		vec_each(point, &points.points) {
			AUTO_FREE char *name = NULL;
			u32 actions = probe_match(spec, point, &name);

			uprobes->found.at[spec - uprobes->specs->at] |= actions;
			if (actions)
				want_probe(file, (struct wanted_probe){ spec, point->offset,
									point->semaphore_offset,
									name_id(uprobes, name),
									actions });
		}
	return NULL;
}

/*
 * To align jumps, x86 assemblers pad instructions with CS prefixes, which do nothing. The kernel
 * will not probe such an instruction, but will probe the same one from after the prefixes.
 */
static u64 after_padding(int fd, u64 offset)
{
#ifdef __x86_64__
	char code[15] = "";

	if (pread(fd, code, sizeof(code) - 1, (off_t)offset) > 0)
		offset += strspn(code, "\x2e");
#endif
	return offset;
}

static struct error *attach_one(struct uprobes *uprobes, int fd, u32 pid,
				const struct wanted_probe *probe, u32 actions)
{
	LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = probe->semaphore_offset,
		    .bpf_cookie = probe->name << COOKIE_NAME_SHIFT | actions,
		    .retprobe = actions == PROBE_ENDS_ON_RETURN);
	u64 offset = after_padding(fd, probe->offset);
	/* The kernel checks an instruction only where it is mapped, and later fails in silence. */
	void *mapping = mmap(NULL, offset + 1, PROT_READ, MAP_PRIVATE, fd, 0);
	struct bpf_link *link = bpf_program__attach_uprobe_opts(
		uprobes->program, pid ? (pid_t)pid : -1, text_label("/proc/self/fd/%d", fd).s,
		offset, &options);
	int errnum = link ? 0 : errno;

	if (mapping != MAP_FAILED)
		munmap(mapping, offset + 1);
	if (link)
		vec_push(&uprobes->links, link);
	if (link || errnum == ESRCH)
		return NULL;
	if (errnum == KERNEL_ENOTSUPP)
		return error_new("the kernel cannot probe the instruction that %s is at; choose a "
				 "function that calls it or that it calls",
				 probe->spec->text);
	return error_new(
		"the kernel refused the probe (%s); it needs root and CONFIG_UPROBE_EVENTS",
		strerror(errnum));
}

static struct error *check_probes(const struct uprobes *uprobes, const struct probed_file *file)
{
	size_t count = uprobes->links.len + file->probes.len;

	vec_each(probe, &file->probes) {
		if (!(probe->actions & PROBE_ENDS_ON_RETURN))
			continue;
		count++;
		TRY(probe_check_return(probe->spec, file->stack_uses | uprobes->program_uses,
				       file->is_library));
	}
	if (count > MAX_UPROBES)
		return error_new("that would make more than %d probes; ask for fewer spans or "
				 "processes",
				 MAX_UPROBES);
	return NULL;
}

/* Ends are attached first, so that no span begins which cannot end. */
static struct error *attach_all(struct uprobes *uprobes, const struct probed_file *file, int fd,
				u32 pid)
{
	TRY(check_probes(uprobes, file));
	vec_each(probe, &file->probes)
		if (probe->actions & PROBE_ENDS_ON_RETURN)
			TRY(attach_one(uprobes, fd, pid, probe, PROBE_ENDS_ON_RETURN));
		else if (probe->actions == PROBE_ENDS)
			TRY(attach_one(uprobes, fd, pid, probe, PROBE_ENDS));
	vec_each(probe, &file->probes)
		if (probe->actions != PROBE_ENDS)
			TRY(attach_one(uprobes, fd, pid, probe,
				       probe->actions & ~PROBE_ENDS_ON_RETURN));
	return NULL;
}

/*
 * A probe on a file covers children from their first instant, but stops every process that runs the
 * file. That will not do for a function of a library, which may be the whole machine's malloc.
 */
static bool is_per_process(const struct uprobes *uprobes, const struct probed_file *file)
{
	vec_each(probe, &file->probes)
		if (file->is_library &&
		    (probe->spec->kind == SPAN_CALL || probe->spec->kind == SPAN_FUNCTIONS))
			return true;
	return uprobes->per_process;
}

static void add_notes(struct uprobes *uprobes, const struct probed_file *file, const char *path)
{
	size_t times = map_count(&file->attached);

	if ((file->stack_uses & STACK_GO) && times == 1)
		vec_push(&uprobes->notes,
			 xstrdup("Go moves goroutines between threads, and a span belongs to one "
				 "thread: its ends may be those of different goroutines."));
	if (uprobes->started && times == 1)
		vec_push(&uprobes->notes,
			 xasprintf("%s was probed only once it had been loaded, so its first spans "
				   "may be missing; --binary probes it from the start.",
				   path));
	else if (uprobes->started)
		vec_push(&uprobes->notes,
			 xasprintf("Functions of %s are probed in each new process once it has "
				   "started, so its first spans may be missing.",
				   path));
}

struct error *uprobes_attach(void *context, const struct code_file *code)
{
	struct uprobes *uprobes = context;
	u64 key[] = { code->status.st_dev, code->status.st_ino, (u64)code->status.st_mtim.tv_sec,
		      (u64)code->status.st_mtim.tv_nsec };
	size_t known = map_count(&uprobes->files);
	struct probed_file *file = map_slot_key(&uprobes->files, key, sizeof(key), sizeof(*file));

	if (map_count(&uprobes->files) > known)
		TRY(error_context(read_file(uprobes, code->fd, file), "cannot read %s",
				  code->path));
	if (!file->is_library)
		uprobes->program_uses = file->stack_uses;

	bool per_process = is_per_process(uprobes, file);
	u32 pid = per_process ? code->pid : 0;

	if (!file->probes.len || (per_process && !pid) || map_find(&file->attached, pid))
		return NULL;
	map_slot(&file->attached, pid, 1);
	TRY(error_context(attach_all(uprobes, file, code->fd, pid), "cannot probe %s", code->path));
	add_notes(uprobes, file, code->path);
	return NULL;
}

void uprobes_mark_started(struct uprobes *uprobes)
{
	uprobes->started = true;
}

struct error *uprobes_announce(struct uprobes *uprobes, struct sink *sink)
{
	if (uprobes->announced_names < map_count(&uprobes->names))
		map_each(u32, id, &uprobes->names)
			if (*id > uprobes->announced_names)
				TRY(sink_put_text(sink, 0, TEXT_MARKER, *id, map_key(id)));
	uprobes->announced_names = (u32)map_count(&uprobes->names);
	while (uprobes->notes.len) {
		AUTO_FREE char *note = uprobes->notes.at[--uprobes->notes.len];

		TRY(sink_note(sink, "%s", note));
	}
	return NULL;
}

struct error *uprobes_check_found(const struct uprobes *uprobes)
{
	vec_each(spec, uprobes->specs) {
		u32 found = uprobes->found.at[spec - uprobes->specs->at];
		const char *missing = !(found & ~PROBE_ENDS)		   ? spec->begin ?: spec->name ?: "of schedwhy.h"
				      : spec->end && !(found & PROBE_ENDS) ? spec->end
									   : NULL;

		if (missing && spec->kind != SPAN_BURST)
			return error_new("no traced program has %s %s; `schedwhy requests --list` "
					 "shows what one offers, and --binary names a file that is "
					 "loaded later",
					 spec->kind == SPAN_USDT     ? "the probe"
					 : spec->kind == SPAN_MARKED ? "a mark"
								     : "the function",
					 missing);
	}
	return NULL;
}
