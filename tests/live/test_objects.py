"""What the BPF backend says that threads wait for, and who ends their waits."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from events import BEGIN, Events, record
from harness import workload

OBJECTS = workload("objects")
PEER = """
import socket, sys, time
open("/proc/self/comm", "w").write(sys.argv[1])
udp = socket.socket(type=socket.SOCK_DGRAM)
if sys.argv[1] == "receiver":
    udp.bind(("192.0.2.1", 9))
    print(flush=True)
    while udp.recv(1) != b"0":
        pass
else:
    input()
    for left in b"9876543210":
        time.sleep(0.02)
        udp.sendto(bytes([left]), ("192.0.2.1", 9))
"""
pytestmark = pytest.mark.usefixtures("bpf")


def play(folder, *scene, prefix=()):
    return record(folder, "--", *prefix, OBJECTS, *scene)


@pytest.fixture(scope="module", params=[(), ("unshare", "--pid", "--fork")], ids=["host", "container"])
def futexes(bpf, tmp_path_factory, request):
    prefix = (*request.param, "sh", "-c", '"$@"; exit', "sh")
    events = play(tmp_path_factory.mktemp("futexes"), "futexes", prefix=prefix)
    return lambda name: [b for b in events.blocks_of(name, "futex") if b.object.kind != "kernel lock"]


@pytest.mark.parametrize("thread", ["mutex", "inheriting", "heap"])
def test_a_mutex_is_a_lock_with_its_holder(futexes, thread):
    block = futexes(thread)[0]
    assert (block.object.kind, block.holder, block.waker) == ("lock", "objects", "objects")


def test_a_lock_is_named_by_its_symbol_or_else_by_where_it_is_waited_for(futexes):
    assert futexes("mutex")[0].object.name == "first_mu"
    assert futexes("counter")[0].object.name == "words+0x8"
    heap = futexes("heap")[0].object
    assert re.fullmatch("0x[0-9a-f]+", heap.name) and "pthread_mutex_lock" in heap.site


def test_the_two_words_of_a_condition_are_one_object(futexes):
    blocks = [block for block in futexes("condition") if block.object.kind == "condition"]
    assert len(blocks) == 4 and len({block.object for block in blocks}) == 1
    assert any(block.same_futex for block in blocks)


def test_neighbouring_words_are_two_objects(futexes):
    blocks = futexes("neighbours")
    assert len({block.object.id for block in blocks}) == 2
    assert not any(block.same_futex for block in blocks)


def test_only_what_is_sure_to_be_a_lock_is_called_one(futexes):
    def kinds(name):
        return [block.object.kind for block in futexes(name)]

    assert kinds("counter") == ["futex"] * 4
    assert kinds("bare") == ["futex", "lock", "lock", "lock"]
    assert kinds("musl-lock") == ["lock"]
    assert kinds("musl-condition") == kinds("semaphore") == ["condition"]


def test_a_join_names_the_thread(futexes):
    (block,) = futexes("join")
    assert (block.object.flags, block.holder) == ({"join"}, "semaphore")


def test_the_kill_at_exit_is_marked(futexes):
    assert (futexes("musl-lock")[0].via, futexes("mutex")[0].via) == ("kill", None)


@pytest.mark.parametrize("prefix", [(), ("unshare", "--pid", "--fork")], ids=["host", "container"])
def test_a_deadlock_has_its_holders_when_attaching_afterwards(tmp_path, spawn, prefix):
    process = spawn(*prefix, OBJECTS, "deadlock", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    pid = open(f"/proc/{process.pid}/task/{process.pid}/children").read().strip() or process.pid
    events = record(tmp_path, "-p", pid, "-d", "50ms")
    forward, backward, join = (events.blocks[name][0] for name in ("forward", "backward", "join"))
    assert (forward.holder, backward.holder, join.holder) == ("backward", "forward", "forward")
    assert forward.object.kind == backward.object.kind == "lock"
    assert (forward.object.name, backward.object.name) == ("second_mu", "first_mu")
    assert events.blocks["objects"][0].object.kind == "pipe"


def test_only_a_shared_futex_is_the_same_in_two_processes(tmp_path):
    events = play(tmp_path, "shared")
    shared, private = ({b.object for b in events.blocks_of(n, "futex")} for n in ("sharer", "private"))
    assert [each.flags for each in shared] == [{"shared"}]
    assert [each.flags for each in private] == [set(), set()]


def test_descriptors(tmp_path):
    events = play(tmp_path, "descriptors")
    for thread, reason, kind, name, ready in [
        ("read", "pipe-empty", "pipe", r"pipe:\[\d+\]", "none"),
        ("write", "pipe-full", "pipe", r"pipe:\[\d+\]", "none"),
        ("poll-one", "poll", "pipe", r"pipe:\[\d+\]", "pipe"),
        ("select", "poll", "pipe", r"pipe:\[\d+\]", "pipe"),
        ("poll-two", "poll", "poll", "poll set", "pipe"),
        ("epoll", "poll", "poll", r"epoll fd \d+", "pipe"),
        ("latch", "poll", "poll", r"epoll fd \d+", "event"),
        ("eventfd", "event-fd", "event", "eventfd", "none"),
        ("system-v", "ipc", "ipc", r"semaphore set \d+", "none"),
    ]:
        block = events.blocks_of(thread, reason)[-1]
        assert (block.object.kind, block.ready.kind, block.waker) == (kind, ready, "objects"), thread
        assert re.fullmatch(name, block.object.name), thread
        assert block.object.flags == ({"writing"} if thread == "write" else set())
        assert block.via == {"latch": "signal", "write": "kill"}.get(thread)
    epoll, latch = (events.blocks_of(name, "poll")[0] for name in ("epoll", "latch"))
    assert epoll.object.id != latch.object.id and latch.ready.name == "signalfd"


def test_a_pipe_is_the_same_at_both_ends(tmp_path):
    script = "(sleep .2; head -c 400000 /dev/zero) | (cat; :) | sleep .6"
    events = record(tmp_path, "--", "sh", "-c", script)
    full, empty = events.blocks_of("head", "pipe-full")[0], events.blocks_of("cat", "pipe-empty")[0]
    assert full.object.identity == empty.object.identity
    assert events.blocks_of("cat", "pipe-full")[0].object.identity != empty.object.identity


def socket_wait(events, thread):
    block = events.blocks_of(thread, "poll" if "poll" in thread else "socket")[0]
    return block, block.ready if "poll" in thread else block.object


@pytest.mark.parametrize("family", ["tcp", "unix"])
def test_a_connection_has_its_side_its_ends_and_its_sender(tmp_path, family):
    events = play(tmp_path, family, tmp_path / "s")
    listener = socket_wait(events, "accept")[1]
    assert listener.flags == {"accepted"}
    address = r"127\.0\.0\.1:\d+" if family == "tcp" else f"{tmp_path}/s"
    assert re.fullmatch(f"{family} {address}", listener.name)
    service = re.escape(listener.name.split()[1])
    for thread in ("client", "client-epoll", "client-poll", "server", "server-epoll"):
        block, socket = socket_wait(events, thread)
        opened = thread.startswith("client")
        ends = (r"127\.0\.0\.1:\d+", service)[:: 1 if opened else -1]
        assert socket.flags == {"opened" if opened else "accepted"}, thread
        assert re.fullmatch("tcp %s -> %s" % ends if family == "tcp" else f"unix {service}", socket.name)
        # A device's interrupt during the send makes the sender unknown.
        via = "network" if family == "tcp" else None
        assert (block.waker, block.via) in [("objects", via), ("softirq", None)]
    assert family == "unix" or any(socket_wait(events, name)[0].via for name in ("client", "server"))
    assert events.blocks_of("flood", "socket")[-1].object.flags == {"opened", "writing"}
    assert family == "tcp" or socket_wait(events, "pair")[1].flags == set()


def test_a_poll_that_comes_late_in_the_trace_still_has_its_socket(tmp_path):
    code = """if True:
        import select, socket, threading, time
        server = socket.create_server(("127.0.0.1", 0))
        client = socket.create_connection(server.getsockname())
        time.sleep(0.5)
        threading.Timer(0.4, server.accept()[0].send, [b"x"]).start()
        select.select([server, client], [], [])
    """
    events = record(tmp_path, "--", sys.executable, "-c", code)
    polls = [block for blocks in events.blocks.values() for block in blocks if block.reason == "poll"]
    assert (polls[-1].object.name, polls[-1].ready.flags) == ("poll set", {"opened"})


def test_a_packet_over_veth_has_its_sender_unless_another_cpu_delivers_it(tmp_path, tool, two_cpus):
    """In network namespaces of its own. RPS then hands the packets to CPU 1, where a spinner runs."""
    (tmp_path / "peer.py").write_text(PEER)
    script = f"""set -e
        mount -t sysfs none /sys; mount -t tmpfs none /run; ip netns add far
        ip link add near type veth peer far netns far
        ip addr add 192.0.2.1/24 dev near; ip link set near up
        ip -n far addr add 192.0.2.2/24 dev far; ip -n far link set far up
        echo $1 > /sys/class/net/near/queues/rx-0/rps_cpus
        taskset -c 1 {OBJECTS} spin 1 &
        taskset -c 0 {sys.executable} peer.py receiver |
            ip netns exec far taskset -c 0 {sys.executable} peer.py sender
        wait
    """
    tool("ip")
    for mask, expected in (("0", "sender"), ("2", "softirq")):
        events = record(tmp_path, "--", "unshare", "-nm", "sh", "-c", script, "sh", mask, cwd=tmp_path)
        wakers = {block.waker for block in events.blocks_of("receiver", "socket")} - {None}
        assert expected in wakers and wakers <= {expected, "softirq"}


def test_datagrams(tmp_path):
    events = play(tmp_path, "udp")
    (block, server), (_, client) = socket_wait(events, "server"), socket_wait(events, "client")
    assert (server.flags, client.flags) == ({"accepted"}, {"opened"})
    assert re.fullmatch(rf"udp 127\.0\.0\.1:\d+ -> {server.name[4:]}", client.name)
    assert block.waker in ("objects", "softirq")


def test_a_file_has_its_path(tmp_path):
    path = tmp_path / "a b\n.log"
    blocks = play(tmp_path, "sync", path).blocks_of("objects", "fsync")
    assert (str(path), "file") in {(block.object.name, block.object.kind) for block in blocks}


def runtimes(events):
    return {events.names[pid]: runtime for pid, runtime in events.texts[6].items() if runtime}


def test_a_runtime_is_told_by_its_code_and_not_by_its_name(tmp_path, tool):
    (tmp_path / "java").symlink_to(sys.executable)
    (tmp_path / "python3").symlink_to(tool("true"))
    script = """./java -c 0; ./python3; node -e 0
        ./java -c 'import os; os.execlp("sleep", "sleep", "0")'"""
    tool("node")
    events = record(tmp_path, "--", "sh", "-c", script, cwd=tmp_path)
    assert runtimes(events) == {"java": "python", "node": "node"}


def test_the_runtime_of_a_running_process(tmp_path, spawn):
    code = "print(flush=True); input()"
    process = spawn(sys.executable, "-c", code, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    assert list(runtimes(record(tmp_path, "-p", process.pid, "-d", "10ms")).values()) == ["python"]


def test_a_kernel_lock_is_named(tmp_path, two_cpus):
    if b"btf_trace_contention_begin" not in Path("/sys/kernel/btf/vmlinux").read_bytes():
        pytest.skip("needs Linux 5.19")
    events = play(tmp_path, "mappers")
    blocks = [block for name in ("objects", "mapper") for block in events.blocks[name]]
    assert ("kernel lock", "mmap_lock") in {(block.object.kind, block.object.name) for block in blocks}
    assert not any(block.holder == "mapper" for block in events.blocks["mapper"])


def test_names_stay_bounded_under_connection_churn(tmp_path):
    events = play(tmp_path, "churn", 16000, prefix=("taskset", "-c", "0"))
    names = [name for name in events.texts[4].values() if name.startswith("tcp")]
    assert 8192 <= len(names) <= 4 * 8192 and any("name with *" in note for note in events.notes)
    last = [block.object for block in events.blocks["objects"] if block.reason == "socket"][-1]
    assert re.fullmatch(r"tcp \* -> 127\.0\.0\.1:\d+", last.name) and last.flags == {"opened"}


def test_a_followed_process_is_traced_with_its_threads_and_future_children(spawn):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    first, stuck = spawn("cat", **pipes), spawn(OBJECTS, "deadlock", **pipes)
    forking = spawn("sh", "-c", "while sleep .05; do :; done")
    stuck.stdout.readline()

    def traced(followed):
        events = Events(pids=(first.pid, followed.pid))
        return {events.names[event[2]] for event in events.of(BEGIN)}

    assert traced(stuck) == {"cat", "objects", "forward", "backward", "join"}
    assert traced(forking) >= {"cat", "sh", "sleep"}
