/* The field numbers are Perfetto's own; tests/data/perfetto.proto lists them. */
#include "views/timeline/pftrace.h"

#include <string.h>

#include "output/proto.h"

enum packet_field {
	PACKET_FTRACE_EVENTS = 1,
	PACKET_PROCESS_TREE = 2,
	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_SYSTEM_INFO = 45,
	PACKET_TRACK_DESCRIPTOR = 60,
};

enum event_field {
	SCHED_SWITCH = 4,
	SCHED_BLOCKED_REASON = 18,
	SCHED_WAKING = 20,
	SOFTIRQ_ENTRY = 24,
	SOFTIRQ_EXIT = 25,
	IRQ_HANDLER_ENTRY = 36,
	IRQ_HANDLER_EXIT = 37,
	TASK_NEWTASK = 235,
	TASK_RENAME = 236,
	SCHED_PROCESS_FREE = 240,
	SCHED_MIGRATE_TASK = 491,
};

enum { BUNDLE_BYTES = 32 * 1024, CLONE_THREAD_FLAG = 0x10000, IRQ_HANDLED = 1 };
enum track_event_type { SLICE_BEGIN = 1, SLICE_END = 2, SLICE_INSTANT = 3 };

/* A message that is being written, inside another. */
struct nested {
	byte_vec *bytes;
	size_t outer, inner;
};

static void close_nested(struct nested message)
{
	proto_end(message.bytes, message.inner);
	proto_end(message.bytes, message.outer);
}

/* `time_ns` is NEVER for a packet that has no time. */
static struct nested begin_packet(struct pftrace *trace, enum packet_field field, u64 time_ns)
{
	struct nested packet = { &trace->packet, proto_begin(&trace->packet, 1), 0 };

	if (time_ns != NEVER)
		proto_number(packet.bytes, PACKET_TIMESTAMP, time_ns);
	proto_number(packet.bytes, PACKET_SEQUENCE, 1);
	packet.inner = proto_begin(packet.bytes, field);
	return packet;
}

static void write_packet(struct pftrace *trace, struct nested packet)
{
	close_nested(packet);
	fwrite(trace->packet.at, 1, trace->packet.len, trace->file);
	trace->packet.len = 0;
}

static void write_bundle(struct pftrace *trace, size_t cpu)
{
	byte_vec *events = &trace->bundles.at[cpu];

	if (!events->len)
		return;

	struct nested packet = begin_packet(trace, PACKET_FTRACE_EVENTS, NEVER);

	proto_number(packet.bytes, 1, cpu);
	proto_fields(packet.bytes, events);
	write_packet(trace, packet);
	events->len = 0;
}

static struct nested begin_event(struct pftrace *trace, struct pftrace_place place,
				 enum event_field field)
{
	u16 cpu = place.cpu < PFTRACE_CPUS ? place.cpu : 0;
	struct nested event = { .bytes = vec_slot(&trace->bundles, cpu) };

	if (event.bytes->len >= BUNDLE_BYTES)
		write_bundle(trace, cpu);
	event.outer = proto_begin(event.bytes, 2);
	proto_number(event.bytes, 1, place.time_ns);
	proto_number(event.bytes, 2, place.current_tid);
	event.inner = proto_begin(event.bytes, field);
	return event;
}

/* Most events have a task's name, tid and priority in three fields in a row. */
static void put_task(byte_vec *bytes, u32 field, const struct pftrace_task *task)
{
	proto_string(bytes, field, task->name.s);
	proto_number(bytes, field + 1, task->tid);
	if (task->prio != PRIO_NONE)
		proto_number(bytes, field + 2, (u64)(s64)task->prio);
}

/* Perfetto picks the meaning of state bits by the release. Ours are those of 4.15 and later. */
static const char *release_for_states(const char *kernel)
{
	unsigned int major, minor;

	if (kernel && sscanf(kernel, "%4u.%4u", &major, &minor) == 2 &&
	    major * 10000 + minor >= 40015)
		return kernel;
	return "4.15.0";
}

void pftrace_begin(struct pftrace *trace, const char *kernel, const char *machine)
{
	struct nested packet = begin_packet(trace, PACKET_SYSTEM_INFO, NEVER);
	size_t utsname = proto_begin(packet.bytes, 1);

	proto_string(packet.bytes, 1, "Linux");
	proto_string(packet.bytes, 3, release_for_states(kernel));
	if (machine)
		proto_string(packet.bytes, 4, machine);
	proto_end(packet.bytes, utsname);
	write_packet(trace, packet);
}

void pftrace_end(struct pftrace *trace)
{
	for (size_t cpu = 0; cpu < trace->bundles.len; cpu++) {
		write_bundle(trace, cpu);
		vec_free(&trace->bundles.at[cpu]);
	}
	vec_free(&trace->bundles);
	vec_free(&trace->packet);
}

static u64 state_bits(u8 state)
{
	switch (state) {
	case STATE_PREEMPTED:
		return 0x100;
	case STATE_UNINTERRUPTIBLE:
	case STATE_IOWAIT:
		return 0x2;
	case STATE_STOPPED:
		return 0x4;
	case STATE_DEAD:
		return 0x10;
	default:
		return state_is_runnable(state) ? 0 : 0x1;
	}
}

void pftrace_switch(struct pftrace *trace, struct pftrace_place place,
		    const struct pftrace_task *prev, u8 state, const struct pftrace_task *next)
{
	struct nested event = begin_event(trace, place, SCHED_SWITCH);

	put_task(event.bytes, 1, prev);
	proto_number(event.bytes, 4, state_bits(state));
	put_task(event.bytes, 5, next);
	close_nested(event);
}

void pftrace_blocked_reason(struct pftrace *trace, struct pftrace_place place, u32 tid, bool io)
{
	struct nested event = begin_event(trace, place, SCHED_BLOCKED_REASON);

	proto_number(event.bytes, 1, tid);
	proto_number(event.bytes, 3, io);
	close_nested(event);
}

void pftrace_waking(struct pftrace *trace, struct pftrace_place place,
		    const struct pftrace_task *task, u16 target_cpu)
{
	struct nested event = begin_event(trace, place, SCHED_WAKING);

	put_task(event.bytes, 1, task);
	proto_number(event.bytes, 4, 1);
	if (target_cpu < PFTRACE_CPUS)
		proto_number(event.bytes, 5, target_cpu);
	close_nested(event);
}

void pftrace_migration(struct pftrace *trace, struct pftrace_place place,
		       const struct pftrace_task *task, u16 from_cpu, u16 to_cpu)
{
	struct nested event = begin_event(trace, place, SCHED_MIGRATE_TASK);

	put_task(event.bytes, 1, task);
	proto_number(event.bytes, 4, from_cpu);
	proto_number(event.bytes, 5, to_cpu);
	close_nested(event);
}

void pftrace_birth(struct pftrace *trace, struct pftrace_place place,
		   const struct pftrace_task *task)
{
	struct nested event = begin_event(trace, place, TASK_NEWTASK);

	proto_number(event.bytes, 1, task->tid);
	proto_string(event.bytes, 2, task->name.s);
	proto_number(event.bytes, 3, task->pid == task->tid ? 0 : CLONE_THREAD_FLAG);
	close_nested(event);
}

void pftrace_death(struct pftrace *trace, struct pftrace_place place,
		   const struct pftrace_task *task)
{
	struct nested event = begin_event(trace, place, SCHED_PROCESS_FREE);

	put_task(event.bytes, 1, task);
	close_nested(event);
}

void pftrace_irq(struct pftrace *trace, const struct irq *irq, const char *name)
{
	struct nested entry =
		begin_event(trace, (struct pftrace_place){ irq->start_ns, TID_IDLE, irq->cpu },
			    irq->soft ? SOFTIRQ_ENTRY : IRQ_HANDLER_ENTRY);

	proto_number(entry.bytes, 1, irq->number);
	if (!irq->soft && name)
		proto_string(entry.bytes, 2, name);
	close_nested(entry);

	struct nested exit =
		begin_event(trace, (struct pftrace_place){ irq->end_ns, TID_IDLE, irq->cpu },
			    irq->soft ? SOFTIRQ_EXIT : IRQ_HANDLER_EXIT);

	proto_number(exit.bytes, 1, irq->number);
	if (!irq->soft)
		proto_number(exit.bytes, 2, IRQ_HANDLED);
	close_nested(exit);
}

void pftrace_thread(struct pftrace *trace, u64 time_ns, const struct pftrace_task *task)
{
	struct nested packet = begin_packet(trace, PACKET_PROCESS_TREE, time_ns);
	size_t start = proto_begin(packet.bytes, 2);

	proto_number(packet.bytes, 1, task->tid);
	proto_string(packet.bytes, 2, task->name.s);
	proto_number(packet.bytes, 3, task->pid);
	proto_end(packet.bytes, start);
	write_packet(trace, packet);
}

void pftrace_process(struct pftrace *trace, u64 time_ns, u32 pid, u32 ppid, const char *name)
{
	struct nested packet = begin_packet(trace, PACKET_PROCESS_TREE, time_ns);
	size_t start = proto_begin(packet.bytes, 1);

	proto_number(packet.bytes, 1, pid);
	proto_number(packet.bytes, 2, ppid);
	proto_string(packet.bytes, 3, name);
	/* Perfetto cuts a command line of one argument at its first space. */
	if (strchr(name, ' '))
		proto_string(packet.bytes, 3, "");
	proto_end(packet.bytes, start);
	write_packet(trace, packet);
}

void pftrace_rename(struct pftrace *trace, u64 time_ns, u32 pid, const char *name)
{
	struct nested event =
		begin_event(trace, (struct pftrace_place){ time_ns, pid, CPU_NONE }, TASK_RENAME);

	proto_number(event.bytes, 1, pid);
	proto_string(event.bytes, 3, name);
	close_nested(event);
}

void pftrace_track(struct pftrace *trace, u64 track, const struct pftrace_task *task)
{
	struct nested packet = begin_packet(trace, PACKET_TRACK_DESCRIPTOR, NEVER);

	proto_number(packet.bytes, 1, track);

	size_t thread = proto_begin(packet.bytes, 4);

	proto_number(packet.bytes, 1, task->pid ? task->pid : task->tid);
	proto_number(packet.bytes, 2, task->tid);
	proto_end(packet.bytes, thread);
	write_packet(trace, packet);
}

void pftrace_child_track(struct pftrace *trace, u64 track, u64 parent, const char *name)
{
	struct nested packet = begin_packet(trace, PACKET_TRACK_DESCRIPTOR, NEVER);

	proto_number(packet.bytes, 1, track);
	proto_string(packet.bytes, 2, name);
	proto_number(packet.bytes, 5, parent);
	write_packet(trace, packet);
}

static void track_event(struct pftrace *trace, u64 track, u64 time_ns, enum track_event_type type,
			const char *name)
{
	struct nested packet = begin_packet(trace, PACKET_TRACK_EVENT, time_ns);

	proto_number(packet.bytes, 9, type);
	proto_number(packet.bytes, 11, track);
	if (name)
		proto_string(packet.bytes, 23, name);
	write_packet(trace, packet);
}

void pftrace_slice(struct pftrace *trace, u64 track, u64 start_ns, u64 end_ns, const char *name)
{
	track_event(trace, track, start_ns, end_ns > start_ns ? SLICE_BEGIN : SLICE_INSTANT, name);
	if (end_ns > start_ns)
		track_event(trace, track, end_ns, SLICE_END, NULL);
}
