/* The public words for the core enums, the same in text, JSON, CSV and metrics. */
#pragma once

#include "base/text.h"
#include "core/event.h"

const char *state_name(enum state state);	    /* "running", "wakeup", ... "blocked", "dead" */
const char *reason_name(enum reason reason);	    /* "futex", "timed sleep", "pipe full" */
const char *waker_kind_name(enum waker_kind kind);  /* "thread", "timer", "hardirq", "softirq" */
const char *cause_name(enum migration_cause cause); /* "wakeup", "balance", "affinity" */
const char *softirq_name(u32 vector);		    /* "NET_RX" */
/* "FIFO 50", "nice 5", "deadline"; empty for an ordinary or unknown priority. */
struct label priority_name(u8 policy, s16 prio);
