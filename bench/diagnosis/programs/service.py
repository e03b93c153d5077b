"""usage: service.py MODE [ARGUMENT]. Each mode is a function here, and runs until it is killed."""

import asyncio
import queue
import sys
import threading
import time
from collections.abc import Callable
from http.client import HTTPConnection


def repeat(work: Callable[[], object], threads: int = 1) -> None:
    def forever() -> None:
        while True:
            work()

    for _ in range(threads):
        threading.Thread(target=forever).start()


def compute() -> None:
    sum(range(1000))


def gil(threads: str) -> None:
    repeat(compute, int(threads))


def convoy() -> None:
    """After each sleep of 1 ms, a thread waits 5 ms for the GIL."""
    repeat(compute)
    repeat(lambda: time.sleep(0.001))


def lock() -> None:
    """The GIL is free: the threads wait for a lock whose holder sleeps."""
    shared = threading.Lock()

    def hold() -> None:
        with shared:
            time.sleep(0.005)
        time.sleep(0.001)

    repeat(hold, 4)


def pool() -> None:
    """Healthy: four threads wait for the jobs of a fifth."""
    jobs: queue.Queue[Callable[[], None]] = queue.Queue()

    def submit() -> None:
        time.sleep(0.005)
        jobs.put(compute)

    repeat(lambda: jobs.get()(), 4)
    repeat(submit)


def loop(blocking_seconds: str) -> None:
    """An event loop, one of whose coroutines calls time.sleep unless the argument is 0."""

    async def handler() -> None:
        await asyncio.sleep(0.1)
        if float(blocking_seconds):
            time.sleep(float(blocking_seconds))

    events = asyncio.new_event_loop()
    print("ready", flush=True)
    while True:
        events.run_until_complete(handler())


def visitor(port: str) -> None:
    """A light load: 50 requests a second."""
    connection = HTTPConnection("127.0.0.1", int(port))

    def visit() -> None:
        connection.request("GET", "/")
        connection.getresponse().read()
        time.sleep(0.02)

    visit()
    repeat(visit)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
    print("ready", flush=True)
