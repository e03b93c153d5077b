#include "analysis/idle.h"

#include "analysis/owner.h"
#include "base/text.h"

bool runtime_is(const struct model *model, const struct thread *thread, const char *runtime)
{
	const char *known = thread->pid ? model_text(model, TEXT_RUNTIME, thread->pid) : NULL;

	return known && !strcmp(known, runtime);
}

static bool has_prefix_in(const char *comm, const char *const *prefixes)
{
	while (*prefixes && !starts_with(comm, *prefixes))
		prefixes++;
	return *prefixes;
}

/* HotSpot gives its own threads these names, whatever the program. */
bool is_jvm_collector(const struct thread *thread)
{
	static const char *const prefixes[] = { "GC Thread", "GC task",	   "G1 ",	  "ZWorker",
						"ZDriver",   "Shenandoah", "Gang worker", NULL };

	return has_prefix_in(thread->comm, prefixes);
}

bool is_jvm_thread(const struct thread *thread)
{
	static const char *const prefixes[] = { "VM ",
						"C1 Compiler",
						"C2 Compiler",
						"Service Thread",
						"Reference Handl",
						"Monitor Defla",
						"Sweeper thread",
						"RuntimeWorker",
						"Finalizer",
						"Common-Cleaner",
						"Notification T",
						NULL };

	return is_jvm_collector(thread) || has_prefix_in(thread->comm, prefixes);
}

static bool is_request(u64 object)
{
	return object_kind(object) == OBJECT_SOCKET && object_has(object, OBJECT_ACCEPTED) &&
	       !object_has(object, OBJECT_WRITING);
}

void habits_learn(struct habits *habits, const struct block *block)
{
	if (is_request(block->ready) || is_request(block->object))
		habits->request_object = block->object;
	if (block->first_try_ns < block->start_ns && block->waker.kind == WAKER_THREAD)
		habits->retried_futex = block->object;
}

static enum block_end end_of(const struct model *model, const struct thread *thread,
			     const struct waker *waker, bool on_futex)
{
	if (waker->kind != WAKER_THREAD)
		return waker->kind == WAKER_TIMER ? END_TIMER
		       : waker->kind		  ? END_INTERRUPT
						  : END_UNSEEN;

	const struct thread *other =
		tid_is_thread(waker->tid) ? model_find(model, waker->tid) : NULL;

	if (!other || other->pid != thread->pid)
		return waker->via == VIA_SIGNAL ? END_SIGNAL : END_OTHER_PROCESS;
	if (on_futex && !strcmp(thread->comm, "VM Thread") && is_jvm_collector(other))
		return END_COLLECTOR;
	if (on_futex && !strcmp(other->comm, "VM Thread"))
		return END_VM_THREAD;
	return on_futex && names_are_alike(other->comm, thread->comm) ? END_NAMESAKE
								      : END_SAME_PROCESS;
}

struct block_shape block_shape_of(const struct model *model, const struct thread *thread,
				  const struct block *block)
{
	u8 ready = object_kind(block->ready);

	return (struct block_shape){
		.object = ready == OBJECT_SOCKET || ready == OBJECT_PIPE ? block->ready
									 : block->object,
		.reason = block->reason,
		.state = block->state,
		.end = block->waker.kind == WAKER_TIMER && ready == OBJECT_EVENT
			       ? END_ALARM
			       : end_of(model, thread, &block->waker,
					block->reason == REASON_FUTEX),
		.timed_futex = block->timed_futex,
	};
}

/* CPython keeps the GIL in _PyRuntime, and a thread that wants it asks again every 5 ms. */
static bool is_gil(const struct model *model, const struct habits *habits, u64 object)
{
	const char *name = model_text(model, TEXT_OBJECT, object);

	if (name && !starts_with(name, "0x"))
		return starts_with(name, "_PyRuntime");
	return object && object == habits->retried_futex;
}

/* Some locks wait as a condition or any futex does, so only the function that waits tells them. */
static bool is_lock_by_site(const struct model *model, u64 object)
{
	const char *site = object ? model_text(model, TEXT_OBJECT_SITE, object) : NULL;

	return site && (strstr(site, "pthread_rwlock_") || strstr(site, "RwLock::") ||
			strstr(site, "RawMutex::lock") || strstr(site, "::lock_contended") ||
			strstr(site, "absl::Mutex::LockSlow"));
}

/* A Java thread parks on a condition of its own for every purpose, so only its code tells which. */
static enum block_kind kind_of_park(const struct model *model, const struct thread *thread,
				    const struct block_shape *shape)
{
	const char *site = model_text(model, TEXT_OBJECT_SITE, shape->object);

	if (is_jvm_thread(thread))
		return shape->end == END_COLLECTOR ? BLOCK_UNSURE : BLOCK_IDLE;
	if (shape->end == END_VM_THREAD)
		return BLOCK_SAFEPOINT;
	if (site && !strstr(site, "ObjectMonitor::wait") && strstr(site, "ObjectMonitor::"))
		return BLOCK_LOCK;
	/* The workers of a pool wake each other both to hand on a ReentrantLock and to share work.
	 */
	return object_kind(shape->object) == OBJECT_CONDITION && shape->end != END_NAMESAKE
		       ? BLOCK_IDLE
		       : BLOCK_UNSURE;
}

static enum block_kind kind_of_futex(const struct model *model, const struct thread *thread,
				     const struct habits *habits, const struct block_shape *shape)
{
	u8 kind = object_kind(shape->object);

	if (object_has(shape->object, OBJECT_JOIN))
		return BLOCK_UNSURE;
	/* Go parks goroutines, not threads: a thread of its runtime sleeps when it has none to run.
	 */
	if (runtime_is(model, thread, "go"))
		return kind == OBJECT_LOCK ? BLOCK_LOCK : BLOCK_IDLE;
	if (runtime_is(model, thread, "python") && is_gil(model, habits, shape->object))
		return BLOCK_GIL;
	if (kind == OBJECT_LOCK || is_lock_by_site(model, shape->object))
		return BLOCK_LOCK;
	if (runtime_is(model, thread, "jvm"))
		return kind_of_park(model, thread, shape);
	if (habits->request_object && shape->end == END_OTHER_PROCESS)
		return BLOCK_LATCH;
	return kind == OBJECT_CONDITION ? BLOCK_IDLE : BLOCK_UNSURE;
}

static enum block_kind kind_of_channel(const struct block_shape *shape)
{
	if (object_has(shape->object, OBJECT_WRITING) || shape->reason == REASON_PIPE_FULL)
		return BLOCK_PEER;
	if (object_has(shape->object, OBJECT_ACCEPTED) || object_kind(shape->object) == OBJECT_PIPE)
		return BLOCK_IDLE;
	/* Until an answer comes, a client cannot be told from a subscriber with nothing to do. */
	if (object_has(shape->object, OBJECT_OPENED) && shape->end > END_TIMER)
		return BLOCK_PEER;
	return BLOCK_UNSURE;
}

/* A server waits for requests in one place. Elsewhere it has one in hand, as PostgreSQL on a lock.
 */
static enum block_kind kind_of_poll(const struct habits *habits, const struct block_shape *shape)
{
	bool elsewhere = habits->request_object && shape->object != habits->request_object;

	if (elsewhere && shape->end == END_SIGNAL)
		return BLOCK_LATCH;
	return shape->object && !elsewhere ? BLOCK_IDLE : BLOCK_UNSURE;
}

static enum block_kind kind_of_reason(const struct block_shape *shape)
{
	static const u8 kinds[REASON_COUNT] = {
		[REASON_TIMED_SLEEP] = BLOCK_IDLE, [REASON_PIPE_EMPTY] = BLOCK_IDLE,
		[REASON_SIGNAL] = BLOCK_IDLE,	   [REASON_DEVICE] = BLOCK_IDLE,
		[REASON_EVENT_FD] = BLOCK_IDLE,	   [REASON_KERNEL_WORK] = BLOCK_IDLE,
		[REASON_PIPE_FULL] = BLOCK_PEER,   [REASON_FILE_LOCK] = BLOCK_LOCK,
		[REASON_DISK] = BLOCK_DISK,	   [REASON_FSYNC] = BLOCK_DISK,
		[REASON_RECLAIM] = BLOCK_MEMORY,   [REASON_DIRTY_PAGES] = BLOCK_MEMORY,
		[REASON_STOPPED] = BLOCK_STOPPED,  [REASON_FROZEN] = BLOCK_STOPPED,
	};

	if (kinds[shape->reason] || shape->reason == REASON_IO_URING ||
	    shape->reason == REASON_CHILD)
		return kinds[shape->reason];
	if (shape->state == STATE_IOWAIT)
		return BLOCK_DISK;
	if (shape->state == STATE_UNINTERRUPTIBLE)
		return BLOCK_KERNEL;
	return shape->end == END_TIMER ? BLOCK_IDLE : BLOCK_UNSURE;
}

enum block_kind block_kind_of(const struct model *model, const struct thread *thread,
			      const struct habits *habits, const struct block_shape *shape)
{
	u8 kind = object_kind(shape->object);

	if (kind_of_reason(shape) == BLOCK_STOPPED)
		return BLOCK_STOPPED;
	if (kind == OBJECT_KERNEL_LOCK)
		return BLOCK_LOCK;
	if (shape->reason == REASON_FUTEX)
		return kind_of_futex(model, thread, habits, shape);
	if (shape->reason == REASON_POLL && shape->end == END_TIMER)
		return BLOCK_IDLE;
	if (kind == OBJECT_SOCKET || kind == OBJECT_PIPE)
		return kind_of_channel(shape);
	if (shape->reason == REASON_POLL)
		return kind_of_poll(habits, shape);
	if (shape->reason == REASON_IPC && habits->request_object &&
	    shape->end == END_OTHER_PROCESS)
		return BLOCK_LATCH;
	return kind_of_reason(shape);
}

enum block_kind block_judge(const struct model *model, const struct thread *thread,
			    struct habits *habits, const struct block *block)
{
	struct block_shape shape = block_shape_of(model, thread, block);

	habits_learn(habits, block);
	return block_kind_of(model, thread, habits, &shape);
}

/*
 * A burst goes on only through a block that is known to hold the thread up. A timed sleep is how a
 * periodic thread waits for work, but it holds up one that serves clients or mostly waits
 * elsewhere.
 */
bool block_ends_burst(struct rests *rests, const struct habits *habits, const struct block *block,
		      enum block_kind kind)
{
	bool sleeps = block->reason == REASON_TIMED_SLEEP && !block->timed_futex;

	if (block_holds_up(kind))
		return false;
	rests->sleeps += sleeps;
	rests->work_waits += !sleeps;
	if (sleeps && rests->awaited_work &&
	    (habits->request_object || rests->work_waits > 2 * rests->sleeps))
		return false;
	rests->awaited_work = !sleeps;
	return true;
}
