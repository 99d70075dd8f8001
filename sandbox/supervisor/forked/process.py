"""What a fork server and its copies ask of the kernel."""

from __future__ import annotations

import ctypes
import os

libc = ctypes.CDLL(None)
_PR_SET_DUMPABLE = 4


def set_dumpable(dumpable: bool) -> None:
    if libc.prctl(_PR_SET_DUMPABLE, int(dumpable), 0, 0, 0) != 0:
        raise OSError("The kernel refused PR_SET_DUMPABLE.")


def set_oom_score(score: int) -> None:
    try:
        descriptor = os.open("/proc/self/oom_score_adj", os.O_WRONLY)
    except OSError:
        return
    libc.write(descriptor, b"%4d" % score, 4)
    os.close(descriptor)
