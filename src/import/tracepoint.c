#include "import/tracepoint.h"

#define NAMED(name, kind)                    \
	{                                    \
		name, sizeof(name) - 1, kind \
	}
static const struct {
	const char *name;
	size_t length;
	enum tracepoint_kind kind;
} events[] = {
	NAMED("sched_switch", TP_SWITCH),
	NAMED("sched_waking", TP_WAKING),
	NAMED("sched_wakeup", TP_WAKEUP),
	NAMED("sched_wakeup_new", TP_WAKEUP_NEW),
	NAMED("sched_migrate_task", TP_MIGRATE),
	NAMED("sched_process_fork", TP_FORK),
	NAMED("sched_process_exec", TP_EXEC),
	NAMED("sched_blocked_reason", TP_BLOCKED_REASON),
	NAMED("task_newtask", TP_NEWTASK),
	NAMED("task_rename", TP_RENAME),
	NAMED("irq_handler_entry", TP_IRQ_ENTRY),
	NAMED("irq_handler_exit", TP_IRQ_EXIT),
	NAMED("softirq_entry", TP_SOFTIRQ_ENTRY),
	NAMED("softirq_exit", TP_SOFTIRQ_EXIT),
	NAMED("hrtimer_expire_entry", TP_TIMER_ENTRY),
	NAMED("hrtimer_expire_exit", TP_TIMER_EXIT),
	NAMED("irq_softirq_entry", TP_SOFTIRQ_ENTRY),
	NAMED("irq_softirq_exit", TP_SOFTIRQ_EXIT),
	NAMED("timer_hrtimer_expire_entry", TP_TIMER_ENTRY),
	NAMED("timer_hrtimer_expire_exit", TP_TIMER_EXIT),
	NAMED("lttng_statedump_process_state", TP_STATEDUMP),
};

#define WAKEUPS (BIT(TP_WAKING) | BIT(TP_WAKEUP) | BIT(TP_WAKEUP_NEW))
#define OF_A_TASK (WAKEUPS | BIT(TP_MIGRATE) | BIT(TP_NEWTASK) | BIT(TP_EXEC) | BIT(TP_RENAME))

/* The kernel calls a tid "pid"; LTTng does not. */
static const struct {
	const char *field;
	u32 kinds;
	enum role role;
} fields[] = {
	{ "prev_comm", BIT(TP_SWITCH), ROLE_COMM },
	{ "prev_pid", BIT(TP_SWITCH), ROLE_TID },
	{ "prev_tid", BIT(TP_SWITCH), ROLE_TID },
	{ "prev_prio", BIT(TP_SWITCH), ROLE_PRIO },
	{ "prev_state", BIT(TP_SWITCH), ROLE_VALUE },
	{ "next_comm", BIT(TP_SWITCH), ROLE_OTHER_COMM },
	{ "next_pid", BIT(TP_SWITCH), ROLE_OTHER_TID },
	{ "next_tid", BIT(TP_SWITCH), ROLE_OTHER_TID },
	{ "next_prio", BIT(TP_SWITCH), ROLE_OTHER_PRIO },
	{ "comm", OF_A_TASK, ROLE_COMM },
	{ "pid", OF_A_TASK, ROLE_TID },
	{ "tid", OF_A_TASK | BIT(TP_STATEDUMP), ROLE_TID },
	{ "prio", OF_A_TASK, ROLE_PRIO },
	{ "success", WAKEUPS, ROLE_VALUE },
	{ "target_cpu", WAKEUPS, ROLE_TO_CPU },
	{ "orig_cpu", BIT(TP_MIGRATE), ROLE_FROM_CPU },
	{ "dest_cpu", BIT(TP_MIGRATE), ROLE_TO_CPU },
	{ "parent_comm", BIT(TP_FORK), ROLE_OTHER_COMM },
	{ "parent_pid", BIT(TP_FORK), ROLE_OTHER_TID },
	{ "parent_tid", BIT(TP_FORK), ROLE_OTHER_TID },
	{ "child_comm", BIT(TP_FORK), ROLE_COMM },
	{ "child_pid", BIT(TP_FORK), ROLE_TID },
	{ "child_tid", BIT(TP_FORK), ROLE_TID },
	{ "clone_flags", BIT(TP_NEWTASK), ROLE_VALUE },
	{ "old_pid", BIT(TP_EXEC), ROLE_OTHER_TID },
	{ "old_tid", BIT(TP_EXEC), ROLE_OTHER_TID },
	{ "newcomm", BIT(TP_RENAME), ROLE_COMM },
	{ "pid", BIT(TP_BLOCKED_REASON), ROLE_TID },
	{ "io_wait", BIT(TP_BLOCKED_REASON), ROLE_VALUE },
	{ "irq", BIT(TP_IRQ_ENTRY) | BIT(TP_IRQ_EXIT), ROLE_VALUE },
	{ "vec", BIT(TP_SOFTIRQ_ENTRY) | BIT(TP_SOFTIRQ_EXIT), ROLE_VALUE },
	{ "name", BIT(TP_IRQ_ENTRY) | BIT(TP_STATEDUMP), ROLE_COMM },
	{ "pid", BIT(TP_STATEDUMP), ROLE_PID },
	{ "status", BIT(TP_STATEDUMP), ROLE_VALUE },
};

enum tracepoint_kind tracepoint_kind_of(const char *name, size_t length)
{
	const char *colon = memchr(name, ':', length);

	if (colon) {
		length -= colon + 1 - name;
		name = colon + 1;
	}
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		if (events[i].length == length && !memcmp(events[i].name, name, length))
			return events[i].kind;
	}
	return TP_NONE;
}

enum role tracepoint_role_of(enum tracepoint_kind kind, const char *field)
{
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if ((fields[i].kinds & BIT(kind)) && !strcmp(fields[i].field, field))
			return fields[i].role;
	}
	return ROLE_COUNT;
}
