"""Four threads that compute for the given number of seconds, under the GIL."""

import sys
import threading
import time


def count(until):
    while time.monotonic() < until:
        sum(range(1000))


for _ in range(4):
    threading.Thread(target=count, args=(time.monotonic() + float(sys.argv[1]),)).start()
