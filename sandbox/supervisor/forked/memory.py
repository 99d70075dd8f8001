"""What a spare does while it waits, so that its block meets few page faults.

Each function yields after a short step, since a block may arrive. A step only makes pages present,
so one that the kernel or the C library refuses changes nothing.
"""

from __future__ import annotations

import ctypes

from sandbox.supervisor.forked.process import libc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_MIB = 1 << 20
_PAGE, _HUGE_PAGE = 4096, 2 * _MIB
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MADV_HUGEPAGE, _MADV_POPULATE_WRITE = 14, 23
# Each is below the first threshold, and two are below the second.
_PIECE = 30 * _MIB
_SMALL_OBJECT = 448

libc.malloc.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]
libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]

_arena_holders: list[bytes] = []


def widen_heap(present_mib: int) -> Iterator[object]:
    """Half the time that pandas takes over a few megabytes goes on getting new pages."""
    # glibc raises its thresholds to these by itself, but only after it has paid for low ones.
    mallopt = getattr(libc, "mallopt", None)
    if not mallopt or not mallopt(_M_MMAP_THRESHOLD, 32 * _MIB):
        return
    mallopt(_M_TRIM_THRESHOLD, 64 * _MIB)
    first, second = libc.malloc(_PIECE), libc.malloc(_PIECE)
    libc.free(second)
    libc.free(first)
    if first and second and 0 < second - first - _PIECE < _PAGE:
        start = first + -first % _HUGE_PAGE
        yield libc.madvise(start, second + _PIECE - start, _MADV_HUGEPAGE)
        for page in range(start, start + present_mib * _MIB, _HUGE_PAGE):
            yield libc.madvise(page, _HUGE_PAGE, _MADV_POPULATE_WRITE)


def hold_arenas(mib: int) -> Iterator[object]:
    """Python keeps small objects apart from the heap, in arenas that last while one is left."""
    filling = []
    for _ in range(mib):
        filling += [bytes(_SMALL_OBJECT) for _ in range(_MIB // _SMALL_OBJECT)]
        yield filling
    _arena_holders.extend(filling[::500])


def copy_shared_pages() -> Iterator[object]:
    """A fork shares each page with its server until it writes to it. For a small process only."""
    with open("/proc/self/maps", "rb") as maps:  # noqa: PTH123 (pathlib is slow to import)
        spans = [line.split()[0] for line in maps if b" rw-p " in line]
    for span in spans:
        start, end = (int(edge, 16) for edge in span.split(b"-"))
        yield libc.madvise(start, end - start, _MADV_POPULATE_WRITE)
