/* Time added up by who or what accounts for it, in bounded memory and without losing any. */
#pragma once

#include "model/model.h"

enum party_kind {
	PARTY_UNKNOWN,
	PARTY_THREAD,
	PARTY_NAME,    /* several threads of one name */
	PARTY_OTHERS,  /* whatever did not fit */
	PARTY_FOREIGN, /* a task outside the pid namespace */
	PARTY_IDLE,
	PARTY_QUOTA, /* `attrs.cgroup` is the throttled thread's */
	PARTY_TIMER,
	PARTY_IRQ,
	PARTY_SOFTIRQ,
};

/* A copy of what is known about someone, which outlives the model's thread. */
struct party {
	u64 id; /* tells apart parties of one kind; for an interrupt, its number or IRQ_NONE */
	u32 tid;
	u32 pid; /* 0 if unknown, or if it differs among several threads */
	char comm[COMM_SIZE];
	struct attrs attrs;
	bool selected;
	u8 kind;
	u8 tag; /* a tally keeps time under different tags apart; the meaning is its owner's */
};

struct party party_of_kind(enum party_kind kind, u64 id);
struct party party_of_thread(const struct thread *thread);
/* `tid` may be TID_IDLE, TID_FOREIGN or TID_NONE, and then `thread` is NULL. */
struct party party_of_task(u32 tid, const struct thread *thread);
struct party party_of_waker(const struct model *model, const struct waker *waker);
/* Forgets the process and attributes, as far as `other` does not share them. */
void party_widen(struct party *party, const struct party *other);
/* The model's record of a PARTY_THREAD, or NULL if that has been forgotten. */
struct thread *party_thread(const struct model *model, const struct party *party);

struct tally_item {
	struct party party; /* as it was when last added */
	u64 time_ns;
	u64 count;
};

/* Past this many items, the smallest threads are merged by name, then into PARTY_OTHERS. */
enum { TALLY_LIMIT = 128 };

/* A zeroed one is empty. Read it with vec_each. */
struct tally {
	struct tally_item *at;
	size_t len;
	size_t cap;
	u64 total_ns;
	u64 floor_ns; /* the least that kept its own item at the last merge */
	u8 *slots;    /* a hash index, once there are many items */
};

void tally_add(struct tally *tally, const struct party *party, u64 time_ns, u64 count);
void tally_merge(struct tally *tally, const struct tally *from);
/* Largest first. */
void tally_sort(struct tally *tally);
void tally_free(struct tally *tally);
#define AUTO_TALLY CLEANUP(tally_free)

/* Sorted copies: without tags; and with threads of like names (name_stem) as one PARTY_NAME. */
struct tally tally_untagged(const struct tally *tally);
/* Here `count` becomes the number of threads, or 0 where that is not known. */
struct tally tally_by_stem(const struct tally *tally);

/* A name with each run of digits as one star, so that the threads of a pool are alike. */
void name_stem(char stem[COMM_SIZE], const char *comm);
bool names_are_alike(const char *a, const char *b);
/* Makes `name` stand for `other` too, which has the same stem: a star where their digits differ. */
void name_widen(char name[COMM_SIZE], const char *other);
