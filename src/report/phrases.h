/* The words for parties, activities and limits. All that these append is clean text. */
#pragma once

#include "analysis/explanation.h"
#include "base/text.h"

/* "thread", "threads", "others", "foreign", "idle", "quota", "timer", "hardirq", "softirq",
 * "unknown"
 */
const char *party_kind_name(enum party_kind kind);
/* A thread's name, an interrupt's, or else the name of the kind. */
struct label party_label(const struct model *model, const struct party *party);

/* "indexer 32177", "cc1", "a timer", "the NET_RX softirq". */
void say_party(strbuf *text, const struct model *model, const struct party *party);
/* The same for an item of tally_by_stem, with its number of threads. */
void say_stem(strbuf *text, const struct model *model, const struct tally_item *stem);
/* An item of tally_by_stem that kept `waiter` off the CPU, with what explains that. */
void say_rival(strbuf *text, const struct model *model, const struct tally_item *stem,
	       const struct party *waiter);
/* "name 12 (FIFO 50, pinned to CPU 1)", "name (8 threads of java 7)". */
void say_subject(strbuf *text, const struct model *model, const char *name, const struct party *who,
		 size_t threads);
/* "pinned to CPU 1"; empty if it may run anywhere, or nothing is known. */
struct label affinity_label(const struct model *model, const struct attrs *attrs);

/* What follows "is": "running", "in a timed sleep". */
const char *activity_phrase(u8 tag);
const char *reason_phrase(u8 reason);

/* Whether `party` belongs to the same process or traced command as `waiter`. */
bool party_is_kin(const struct model *model, const struct party *party, const struct party *waiter);
