/* Attaches one BPF program to the probe points that the wanted spans name. */
#pragma once

#include <bpf/libbpf.h>

#include "capture/probes/files.h"
#include "stream/source.h"
#include "stream/span_spec.h"

/* A probe's cookie is the id of a span's name, above the bits of enum probe_action. */
enum { COOKIE_NAME_SHIFT = 4 };

/* `specs` outlives it. With `per_process`, no other process pays for a probe, nor does a child. */
struct uprobes *uprobes_new(const struct bpf_program *program, const span_specs *specs,
			    bool per_process);
void uprobes_free(struct uprobes *uprobes);

/* A code_file_visitor, whose context is `uprobes`. A file that it has seen costs little. */
MUST_USE struct error *uprobes_attach(void *uprobes, const struct code_file *file);
/* From now on, a new probe may have missed spans, which a note will say. */
void uprobes_mark_started(struct uprobes *uprobes);
/* Defines the names, and sends the notes, that are new. */
MUST_USE struct error *uprobes_announce(struct uprobes *uprobes, struct sink *sink);
/* An error for the first span that lacks a probe so far. */
MUST_USE struct error *uprobes_check_found(const struct uprobes *uprobes);
