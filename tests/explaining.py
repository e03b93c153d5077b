"""Checks that hold for every explanation, and small made-up traces to explain."""

from harness import adds_up, exact, report


def total(entries, **wanted):
    """The time of the entries that have these values."""
    return sum(e["time_ns"] for e in entries if all(e[key] == v for key, v in wanted.items()))


@exact()
def explain(*args, **options):
    """`explain --json`, checked to add up to the nanosecond and to come largest first."""
    result = adds_up(report("explain", *args, **options))
    for row in result.get("threads", result.get("groups")):
        for key in ("waited_behind", "blocked_on", "woken_by", "critical_path"):
            times = [entry["time_ns"] for entry in row[key] or []]
            assert times == sorted(times, reverse=True), row
        assert row["waited_behind"] is None or total(row["waited_behind"]) == row["runnable_ns"], row
        assert total(row["blocked_on"]) == row["blocked_ns"], row
        assert total(row["woken_by"] or []) <= row["blocked_ns"], row
        assert total(row["critical_path"] or []) <= row["wall_ns"], row
        for wait in row["worst_waits"] or []:
            assert total(wait["waited_behind"]) == wait["duration_ns"], wait
    return result


def words(text):
    """The text without its wrapping and alignment."""
    return " ".join(text.split())


class Trace:
    """Writes ftrace text. Times are milliseconds, and tasks are (name, tid) or (name, tid, prio)."""

    IDLE = ("swapper", 0)

    def __init__(self, cpus=2):
        self.lines, self.current = [], [self.IDLE] * cpus

    def event(self, ms, cpu, text, flags="d..2."):
        name, tid = self.current[cpu][:2]
        self.lines.append(f"{name:>16}-{tid:<7} [{cpu:03}] {flags} {100 + ms / 1000:.6f}: {text}\n")

    def switch(self, ms, cpu, task, state="R"):
        name, tid, prio = (*self.current[cpu], 120)[:3]
        next_name, next_tid, next_prio = (*task, 120)[:3]
        self.event(
            ms,
            cpu,
            f"sched_switch: prev_comm={name} prev_pid={tid} prev_prio={prio} prev_state={state} "
            f"==> next_comm={next_name} next_pid={next_tid} next_prio={next_prio}",
        )
        self.current[cpu] = task

    def wake(self, ms, cpu, task, target, interrupt=False):
        name, tid, prio = (*task, 120)[:3]
        text = f"sched_waking: comm={name} pid={tid} prio={prio} target_cpu={target:03}"
        self.event(ms, cpu, text, "d.h2." if interrupt else "d..2.")

    def migrate(self, ms, cpu, task, source, target):
        text = f"comm={task[0]} pid={task[1]} prio=120 orig_cpu={source} dest_cpu={target}"
        self.event(ms, cpu, f"sched_migrate_task: {text}")

    def write(self, path):
        path.write_text("# tracer: nop\n#\n" + "".join(self.lines))
        return path
