"""Reads a Perfetto trace through protoc, and replays it by Perfetto's rules."""

import ast
import subprocess
from collections import Counter, defaultdict

from harness import DATA


def decode(protoc, path):
    """The packets, as dictionaries. Repeated fields are lists."""
    command = [protoc, f"--proto_path={DATA}", "--decode=Trace", "perfetto.proto"]
    done = subprocess.run(command, input=path.read_bytes(), capture_output=True, check=True)
    assert not done.stderr, done.stderr
    stack = [{"packet": []}]
    for line in done.stdout.decode().splitlines():
        key, _, value = line.strip().replace(" {", ": {", line.endswith("{")).partition(": ")
        assert not key.isdigit(), f"a field that the format does not have: {line}"
        if key == "}":
            stack.pop()
        elif value == "{" and key in ("packet", "event"):
            stack[-1].setdefault(key, []).append({})
            stack.append(stack[-1][key][-1])
        elif value == "{":
            stack.append(stack[-1].setdefault(key, {}))
        elif key == "cmdline":
            stack[-1].setdefault(key, []).append(ast.literal_eval(f"b{value}").decode())
        else:
            stack[-1][key] = ast.literal_eval(f"b{value}").decode() if '"' in value else int(value)
    return stack[0]["packet"]


def events(packets, kind=None):
    """Ftrace events in time order, each with its `cpu`."""
    bundles = [packet["ftrace_events"] for packet in packets if "ftrace_events" in packet]
    found = [{**event, "cpu": bundle["cpu"]} for bundle in bundles for event in bundle["event"]]
    return sorted((e for e in found if not kind or kind in e), key=lambda e: e["timestamp"])


def replay(packets):
    """Each tid's closed time as running, runnable and blocked. Checks each CPU's chain."""
    totals, since, holders = defaultdict(Counter), {}, {}

    def enter(tid, state, now):
        if tid in since:
            totals[tid][since[tid][0]] += now - since[tid][1]
        since[tid] = (state, now)

    for event in events(packets):
        now = event["timestamp"]
        if switch := event.get("sched_switch"):
            assert holders.get(event["cpu"], 0) == switch["prev_pid"] == event["pid"], event
            assert switch["prev_state"] <= 0x100, event
            holders[event["cpu"]] = switch["next_pid"]
            enter(switch["prev_pid"], "blocked" if switch["prev_state"] & 0xFF else "runnable", now)
            enter(switch["next_pid"], "running", now)
        elif task := event.get("task_newtask"):
            enter(task["pid"], "runnable", now)
        elif task := event.get("sched_waking"):
            if since.get(task["pid"], ("blocked",))[0] == "blocked":
                enter(task["pid"], "runnable", now)
    assert not any(holders.values()), "a slice is left open"
    return totals


def slices(packets):
    """(tid, name, start, end) of each slice and instant. An end closes its track's last begin."""
    tracks = {p["track_descriptor"]["uuid"]: p["track_descriptor"] for p in packets if "track_descriptor" in p}
    found, begun = [], defaultdict(list)
    for packet in sorted((p for p in packets if "track_event" in p), key=lambda p: p["timestamp"]):
        event, now = packet["track_event"], packet["timestamp"]
        track = tracks[event["track_uuid"]]
        tid = tracks.get(track.get("parent_uuid"), track)["thread"]["tid"]
        if event["type"] != 2:
            begun[track["uuid"]].append((event["name"], now))
        if event["type"] != 1:
            found.append((tid, *begun[track["uuid"]].pop(), now))
    return found
