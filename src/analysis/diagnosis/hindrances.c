/* Gathers the blocks that held threads up by what they were for, and reports those that matter. */
#include "analysis/diagnosis/finders.h"

#include "base/text.h"

/* One block this long matters, however long the window; for a real-time thread, a shorter one. */
#define LONG_BLOCK_NS (100 * NS_PER_MS)
#define LONG_RT_BLOCK_NS (2 * NS_PER_MS)
/* A peer that answers within this on average is not slow, however often it is asked. */
#define PROMPT_ANSWER_NS NS_PER_MS

enum { MAX_TRACED = 12, MANY_TURNS = 10 };

/* Blocks that have one cause, if any. */
struct hindrance {
	struct finding finding;
	enum block_kind kind; /* BLOCK_IDLE for a semaphore that may turn out to be a lock */
	waited_for_vec objects;
	bool real_time;
};

struct hindrance_key {
	u64 kind;
	u64 id;
	char text[48];
};

static void key_of_peer(struct hindrance_key *key, const struct model *model,
			const struct block_total *total)
{
	const char *name = model_text(model, TEXT_OBJECT, total->shape.object);
	const char *far_end = name ? strstr(name, " -> ") : NULL;

	if (far_end && !total->peer_pid)
		snprintf(key->text + COMM_SIZE, sizeof(key->text) - COMM_SIZE, "%s", far_end);
	else
		key->id = total->peer_pid ? total->peer_pid : total->shape.object;
}

static struct hindrance_key key_of(const struct model *model, const struct thread *thread,
				   const struct block_total *total, enum block_kind kind)
{
	struct hindrance_key key = { kind };
	u64 object = total->shape.object;

	if (kind == BLOCK_LATCH || kind == BLOCK_PEER)
		name_stem(key.text, thread->comm);
	if (kind == BLOCK_PEER)
		key_of_peer(&key, model, total);
	else if (kind == BLOCK_STOPPED)
		key.id = total->shape.reason;
	/* Each Java thread parks on a futex of its own, whichever monitor it wants. */
	else if (kind == BLOCK_GIL || kind == BLOCK_SAFEPOINT ||
		 (kind == BLOCK_LOCK && !object_is_lock(object) &&
		  runtime_is(model, thread, "jvm")))
		key.id = thread->pid;
	else if (kind == BLOCK_LOCK || kind == BLOCK_IDLE)
		key.id = object;
	return key;
}

/* At a memory limit, a page fault that reads the disk fetches what reclaim has just taken. */
static enum block_kind kind_of(const struct diagnosis *diagnosis, const struct thread *thread,
			       const struct block_total *total)
{
	const struct blocks *blocks = diagnosis->evidence->blocks;
	enum block_kind kind = blocks_kind(blocks, thread, total);

	if (kind == BLOCK_DISK && total->shape.reason == REASON_PAGE_FAULT &&
	    blocks_of(blocks, thread)->limit_reclaims >= total->count / 100 + MANY_TURNS)
		return BLOCK_MEMORY;
	return kind;
}

/* Python's threading.Lock is a semaphore, as its queues and events are. */
static bool may_be_lock(const struct model *model, const struct thread *thread,
			const struct block_total *total)
{
	return total->shape.reason == REASON_FUTEX && total->shape.object && !total->several &&
	       (total->shape.end == END_SAME_PROCESS || total->shape.end == END_NAMESAKE) &&
	       runtime_is(model, thread, "python");
}

static struct hindrance *hindrance_at(struct map *all, struct hindrance_key key)
{
	static const u8 kinds[] = {
		[BLOCK_IDLE] = FINDING_LOCK_CONTENTION,	 [BLOCK_LOCK] = FINDING_LOCK_CONTENTION,
		[BLOCK_LATCH] = FINDING_LOCK_CONTENTION, [BLOCK_GIL] = FINDING_GIL,
		[BLOCK_SAFEPOINT] = FINDING_SAFEPOINT,	 [BLOCK_PEER] = FINDING_SLOW_PEER,
		[BLOCK_DISK] = FINDING_IOWAIT,		 [BLOCK_MEMORY] = FINDING_MEMORY_PRESSURE,
		[BLOCK_STOPPED] = FINDING_STOPPED,	 [BLOCK_KERNEL] = FINDING_UNINTERRUPTIBLE,
	};
	struct hindrance *hindrance = map_slot_key(all, &key, sizeof(key), sizeof(*hindrance));

	if (!hindrance->kind) {
		hindrance->kind = key.kind;
		hindrance->finding = finding_new(
			key.kind == BLOCK_STOPPED && key.id == REASON_FROZEN ? FINDING_FROZEN
									     : kinds[key.kind]);
	}
	return hindrance;
}

/* Reclaim runs on the CPU for the most part, and its blocks are counted as such. */
static void gather_reclaim(const struct diagnosis *diagnosis, struct map *all,
			   const struct summary_row *row)
{
	if (row->reclaim_ns == UNKNOWN_NS || !row->reclaim_ns)
		return;

	struct finding *finding =
		&hindrance_at(all, (struct hindrance_key){ BLOCK_MEMORY })->finding;
	u64 limit_bytes = blocks_of(diagnosis->evidence->blocks, row->thread)->limit_bytes;

	finding_add_victim(diagnosis, finding, (struct victim){ row->thread, row->reclaim_ns });
	if (limit_bytes) {
		finding->limit_bytes = limit_bytes;
		finding->limited_tid = row->thread->tid;
	}
}

static bool is_deadlocked(const struct diagnosis *diagnosis, const struct thread *thread,
			  const struct block_total *total)
{
	vec_each(finding, &diagnosis->findings)
		if (finding->kind == FINDING_DEADLOCK && total->shape.end == END_UNSEEN &&
		    finding_has_victim(finding, thread))
			return true;
	return false;
}

static void gather(const struct diagnosis *diagnosis, struct map *all, const struct thread *thread)
{
	const struct thread_blocks *blocks = blocks_of(diagnosis->evidence->blocks, thread);

	vec_each(total, &blocks->totals) {
		enum block_kind kind = kind_of(diagnosis, thread, total);

		if (block_holds_up(kind) ? is_deadlocked(diagnosis, thread, total)
					 : !may_be_lock(diagnosis->model, thread, total))
			continue;
		kind = block_holds_up(kind) ? kind : BLOCK_IDLE;

		struct hindrance *hindrance =
			hindrance_at(all, key_of(diagnosis->model, thread, total, kind));

		finding_add_victim(diagnosis, &hindrance->finding,
				   (struct victim){ thread, total->time_ns,
						    1ULL << (total - blocks->totals.at) });
		waited_for_add_total(&hindrance->objects, diagnosis->evidence->blocks, total,
				     kind == BLOCK_IDLE ? BLOCK_LOCK : kind);
		hindrance->real_time |= is_real_time(&thread->attrs);
	}
}

/* The finding is about the main object; its count, longest wait and owners are those of all. */
static void sum_up(struct hindrance *hindrance)
{
	struct waited_for *what = &hindrance->finding.what;

	waited_for_sort(&hindrance->objects);
	vec_each(entry, &hindrance->objects) {
		if (entry == hindrance->objects.at) {
			*what = *entry;
			entry->owners = (struct breakdown){ 0 };
			continue;
		}
		what->count += entry->count;
		what->longest_ns = max_u64(what->longest_ns, entry->longest_ns);
		what->several |= entry->object != what->object &&
				 (hindrance->kind == BLOCK_PEER ||
				  what->time_ns < hindrance->finding.time_ns / 2);
		breakdown_merge(&what->owners, &entry->owners);
	}
	waited_for_free(&hindrance->objects);
}

static bool matters(const struct diagnosis *diagnosis, const struct hindrance *hindrance)
{
	const struct finding *finding = &hindrance->finding;
	u64 window_ns = diagnosis->threads->window_ns, time_ns = finding->time_ns;
	u64 working_ns = finding->whole_ns + (hindrance->kind == BLOCK_IDLE ? time_ns : 0);
	bool for_another = hindrance->kind == BLOCK_PEER || hindrance->kind == BLOCK_DISK ||
			   hindrance->kind == BLOCK_KERNEL;

	if (hindrance->kind == BLOCK_IDLE &&
	    (finding->victims.len < 2 || finding->what.count < MANY_TURNS))
		return false;
	if (hindrance->kind == BLOCK_PEER && time_ns < finding->what.count * PROMPT_ANSWER_NS)
		return false;
	if (hindrance->real_time && hindrance->kind == BLOCK_LOCK &&
	    finding->what.longest_ns >= LONG_RT_BLOCK_NS)
		return true;
	return time_ns >= NOTABLE_NS && time_ns >= working_ns / 10 &&
	       (time_ns >= window_ns / (for_another ? 10 : 20) ||
		finding->what.longest_ns >= LONG_BLOCK_NS);
}

static bool trace(struct diagnosis *diagnosis, struct hindrance *hindrance)
{
	struct finding *finding = &hindrance->finding;

	switch (hindrance->kind) {
	case BLOCK_IDLE:
		return takes_turns(diagnosis, finding) && trace_lock(diagnosis, finding);
	case BLOCK_LOCK:
	case BLOCK_LATCH:
	case BLOCK_GIL:
		return trace_lock(diagnosis, finding) && !merge_into_root_cause(diagnosis, finding);
	case BLOCK_PEER:
		return trace_peer(diagnosis, finding) && !merge_into_root_cause(diagnosis, finding);
	case BLOCK_SAFEPOINT:
		return trace_safepoint(diagnosis, finding);
	default:
		return true;
	}
}

/* Those that can be the root cause of others come first: a peer may wait for a lock or a disk. */
static int depth_of(const struct hindrance *hindrance)
{
	if (hindrance->kind >= BLOCK_DISK)
		return 0;
	return hindrance->kind == BLOCK_PEER ? 2 : 1;
}

static int roots_first(const void *left, const void *right)
{
	const struct hindrance *a = left, *b = right;

	return COMPARE(depth_of(a), depth_of(b)) ?: COMPARE(b->finding.time_ns, a->finding.time_ns);
}

void find_hindrances(struct diagnosis *diagnosis)
{
	AUTO_MAP struct map all = { 0 };
	AUTO_VEC VEC(struct hindrance) large = { 0 };
	size_t traced[3] = { 0 };

	vec_each(row, &diagnosis->threads->rows) {
		gather(diagnosis, &all, row->thread);
		gather_reclaim(diagnosis, &all, row);
	}
	map_each(struct hindrance, hindrance, &all) {
		sum_up(hindrance);
		if (matters(diagnosis, hindrance))
			vec_push(&large, *hindrance);
		else
			finding_free(&hindrance->finding);
	}
	vec_sort(&large, roots_first);
	vec_each(hindrance, &large)
		diagnosis_settle(diagnosis, &hindrance->finding,
				 traced[depth_of(hindrance)]++ < MAX_TRACED &&
					 trace(diagnosis, hindrance));
}

void find_hindrances_in_totals(struct diagnosis *diagnosis)
{
	struct finding io = finding_new(FINDING_IOWAIT),
		       memory = finding_new(FINDING_MEMORY_PRESSURE);
	u64 least_ns = max_u64(NOTABLE_NS, diagnosis->threads->window_ns / 10);

	vec_each(row, &diagnosis->threads->rows) {
		finding_add_victim(
			diagnosis, &io,
			(struct victim){ row->thread, row->totals.state_ns[STATE_IOWAIT] });
		if (row->reclaim_ns != UNKNOWN_NS)
			finding_add_victim(diagnosis, &memory,
					   (struct victim){ row->thread, row->reclaim_ns });
	}
	diagnosis_settle(diagnosis, &io, io.time_ns >= least_ns);
	diagnosis_settle(diagnosis, &memory,
			 memory.time_ns >= max_u64(least_ns, memory.whole_ns / 10));
}
