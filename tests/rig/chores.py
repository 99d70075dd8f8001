"""Functions for workers to carry out."""

import logging
import os
import re
import sys


def what_it_has():
    return dict(os.environ), set(sys.modules)


def process():
    return os.getpid(), os.getpriority(os.PRIO_PROCESS, 0)


def process_after(callback):
    callback()
    return process()


def spin_in_c(callback=int):
    callback(os.getpid())
    re.match(r"(a+)+$", "a" * 100 + "b")


def hoard(mib):
    try:
        return len([b"x" * 2**20 + bytes([n % 256]) for n in range(mib)]), os.getpid()
    except MemoryError:
        return "a partial answer"


def swallowing(callback):
    try:
        return callback()
    except Exception:  # noqa: BLE001
        return "a partial answer"


def at_every_depth(callback):
    try:
        return at_every_depth(callback)
    except RecursionError:
        return callback()


def log_a_failure(code):
    try:
        raise ValueError(code)
    except ValueError:
        logging.getLogger("chores").exception("It failed.")
