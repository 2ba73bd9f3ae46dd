import time

import psutil


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def soon(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def finish(steps):
    """Drive the worker's steps to their result."""
    try:
        while True:
            next(steps)
            time.sleep(0.002)
    except StopIteration as end:
        return end.value
