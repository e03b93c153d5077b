/* Puts findings into words, the same in every view. All that these give is clean text. */
#pragma once

#include "analysis/findings.h"
#include "output/document.h"

/* "cpu_shortage", "lock_contention" */
const char *finding_kind_name(enum finding_kind kind);
/* Who paid what, and why, in a sentence or three. The caller frees these four. */
char *finding_text(const struct findings *findings, const struct finding *finding);
/* The lock, file or peer, or NULL. */
char *finding_object(const struct findings *findings, const struct finding *finding);
/* The command or change to try next, or NULL. */
char *finding_next(const struct findings *findings, const struct finding *finding);
/* The command that adds `option` to the one that made these findings, for this thread's process. */
char *explain_command(const struct model *model, const struct thread *thread, const char *option);

/* An empty line and the sentences, if there are any. */
void findings_print_briefly(const struct output *out, const struct findings *findings);
/* Numbered, each with the code that is involved and what to try next. */
void findings_print(const struct output *out, const struct findings *findings);
struct json_object *finding_json(const struct findings *findings, const struct finding *finding);
void json_document_findings(struct json_document *document, const struct findings *findings);

/* `{pid, tid, comm}`, or NULL unless it is one thread. */
struct json_object *thread_json(const struct owner *owner);
/* The frames that caller_frames gives for a TEXT_STACK, or NULL if there are none. */
struct json_object *stack_json(const struct model *model, u32 stack);
/* "parse (61%), hash (20%), under handle <- main; 198 samples". Appends nothing without samples. */
void say_hotspots(strbuf *text, const struct model *model, const struct sample_set *samples);
/* `[{name, samples}]` with the callers that they share last, or NULL without samples. */
struct json_object *hotspots_json(const struct model *model, const struct sample_set *samples);
