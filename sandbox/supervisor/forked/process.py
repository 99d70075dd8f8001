"""What a fork server and its copies ask of the kernel."""

from __future__ import annotations

import ctypes
import os

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
_PR_SET_DUMPABLE = 4
_MADV_HUGEPAGE = 14
_HUGE_PAGE_BYTES = 2 << 20
# Just under the most that glibc learns to keep.
_HEAP_BYTES = 30 << 20


def set_dumpable(dumpable: bool) -> None:
    if libc.prctl(_PR_SET_DUMPABLE, int(dumpable), 0, 0, 0) != 0:
        raise OSError("The kernel refused PR_SET_DUMPABLE.")


def yield_memory_first() -> None:
    """At the memory limit the kernel then ends the fork servers, and the code has their share."""
    set_oom_score(1000)


def set_oom_score(score: int) -> None:
    try:
        descriptor = os.open("/proc/self/oom_score_adj", os.O_WRONLY)
    except OSError:
        return
    libc.write(descriptor, b"%4d" % score, 4)
    os.close(descriptor)


def reserve_heap() -> None:
    """Untouched, it costs no memory. In use, it costs a page fault for 2 MiB instead of 4 KiB."""
    # Once glibc has freed a piece of some size, it takes the next from the heap and keeps it there.
    libc.free(ctypes.c_void_p(libc.malloc(_HEAP_BYTES)))
    if start := libc.malloc(_HEAP_BYTES):
        aligned = ctypes.c_void_p(start + -start % _HUGE_PAGE_BYTES)
        libc.madvise(aligned, ctypes.c_size_t(_HEAP_BYTES - _HUGE_PAGE_BYTES), _MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(start))
