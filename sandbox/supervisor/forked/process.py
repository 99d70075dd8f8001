"""What a fork server and its copies ask of the kernel."""

from __future__ import annotations

import ctypes
import os

libc = ctypes.CDLL(None)
_PR_SET_DUMPABLE = 4


def set_dumpable(dumpable: bool) -> None:
    if libc.prctl(_PR_SET_DUMPABLE, int(dumpable), 0, 0, 0) != 0:
        raise OSError("The kernel refused PR_SET_DUMPABLE.")


def own_folder() -> int:
    return os.open("/proc/self", os.O_RDONLY)


def set_oom_score(score: int, folder: int) -> None:
    """Closes `folder`, which is this process's own in /proc."""
    try:
        descriptor = os.open("oom_score_adj", os.O_WRONLY, dir_fd=folder)
    except OSError:
        return
    finally:
        os.close(folder)
    libc.write(descriptor, b"%4d" % score, 4)
    os.close(descriptor)
