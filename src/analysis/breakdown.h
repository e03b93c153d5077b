/* Time added up by who or what accounts for it, in bounded memory and without losing any. */
#pragma once

#include "model/model.h"

enum owner_kind {
	OWNER_UNKNOWN,
	OWNER_THREAD,
	OWNER_NAME,    /* several threads of one name */
	OWNER_OTHERS,  /* whatever did not fit */
	OWNER_FOREIGN, /* a task outside the pid namespace */
	OWNER_IDLE,
	OWNER_QUOTA, /* `attrs.cgroup` is the throttled thread's */
	OWNER_TIMER,
	OWNER_IRQ,
	OWNER_SOFTIRQ,
};

/* A copy of what is known about someone, which outlives the model's thread. */
struct owner {
	u64 id; /* tells apart owners of one kind; for an interrupt, its number or IRQ_NONE */
	u32 tid;
	u32 pid; /* 0 if unknown, or if it differs among several threads */
	char comm[COMM_SIZE];
	struct attrs attrs;
	bool selected;
	u8 kind;
	u8 tag; /* a breakdown keeps time under different tags apart; the meaning is its owner's */
};

struct owner owner_of_kind(enum owner_kind kind, u64 id);
struct owner owner_of_thread(const struct thread *thread);
/* `tid` may be TID_IDLE, TID_FOREIGN or TID_NONE, and then `thread` is NULL. */
struct owner owner_of_task(u32 tid, const struct thread *thread);
struct owner owner_of_waker(const struct model *model, const struct waker *waker);
/* Forgets the process and attributes, as far as `other` does not share them. */
void owner_widen(struct owner *owner, const struct owner *other);
/* The model's record of an OWNER_THREAD, or NULL if that has been forgotten. */
struct thread *owner_thread(const struct model *model, const struct owner *owner);

struct breakdown_item {
	struct owner owner; /* as it was when last added */
	u64 time_ns;
	u64 count;
};

/* Past this many items, the smallest threads are merged by name, then into OWNER_OTHERS. */
enum { BREAKDOWN_LIMIT = 128 };

/* A zeroed one is empty. Read it with vec_each. */
struct breakdown {
	struct breakdown_item *at;
	size_t len;
	size_t cap;
	u64 total_ns;
	u64 floor_ns; /* the least that kept its own item at the last merge */
	u8 *slots;    /* a hash index, once there are many items */
};

void breakdown_add(struct breakdown *breakdown, const struct owner *owner, u64 time_ns, u64 count);
void breakdown_merge(struct breakdown *breakdown, const struct breakdown *from);
/* Largest first. */
void breakdown_sort(struct breakdown *breakdown);
void breakdown_free(struct breakdown *breakdown);
#define AUTO_BREAKDOWN CLEANUP(breakdown_free)

/* Sorted copies: without tags; and with threads of like names (name_stem) as one OWNER_NAME. */
struct breakdown breakdown_untagged(const struct breakdown *breakdown);
/* Here `count` becomes the number of threads, or 0 where that is not known. */
struct breakdown breakdown_by_stem(const struct breakdown *breakdown);

/* A name with each run of digits as one star, so that the threads of a pool are alike. */
void name_stem(char stem[COMM_SIZE], const char *comm);
bool names_are_alike(const char *a, const char *b);
/* Makes `name` stand for `other` too, which has the same stem: a star where their digits differ. */
void name_widen(char name[COMM_SIZE], const char *other);
