"""A fork server: a `python block.pyc` that is held in its start-up, and copied for each block.

A copy that returns from `serve` lets the start-up go on. So the interpreter itself runs the block,
with no frame beneath it, and reports its errors and its exit as it would for any script.

The supervisor sends one byte and a new line. The server forks, and answers with the new process's
id. For SPARE that process waits for a block; for a later tier it loads more, and serves in turn.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import gc
import os

from sandbox.supervisor.forked import block, libraries, process
from sandbox.supervisor.forked.wire import BARE, LINE, READY, SPARE, UNFIT, number, take_descriptor


def serve(threads: int) -> None:
    """Returns only in a process that is about to run a block."""
    process.yield_memory_first()
    process.set_dumpable(False)
    # With a handler, a signal could be taken and leave no trace.
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    os.putenv("OMP_NUM_THREADS", str(threads))
    line, tier = _socket.socket(fileno=LINE), BARE
    while True:
        gc.collect()
        # Collections in a fork would otherwise write to, and so copy, every page.
        gc.freeze()
        line.send(READY)
        line, wanted = _fork_on_request(line)
        if wanted == SPARE:
            break
        tier = wanted
        try:
            libraries.load(tier)
        except Exception:  # noqa: BLE001 (a block that imports them will see the cause)
            line.send(UNFIT)
            os._exit(1)
    libraries.freshen(tier, interrupted=lambda: _has_news(line))
    block.await_and_prepare(line)


def _fork_on_request(line: _socket.socket) -> tuple[_socket.socket, int]:
    """Returns only in the new process. Forked twice, it is the supervisor's own child."""
    while True:
        request, descriptor = take_descriptor(line)
        try:
            if not (middle := os.fork()):
                if child := os.fork():
                    line.send(number(child))
                    os._exit(0)
                line.close()
                return _socket.socket(fileno=descriptor), request[0]
            failed = os.waitpid(middle, os.WUNTRACED)[1]
        except OSError:
            failed = True
        if failed:
            os._exit(1)
        os.close(descriptor)
        line.send(READY)


def _has_news(line: _socket.socket) -> bool:
    try:
        line.recv(1, _socket.MSG_PEEK | _socket.MSG_DONTWAIT)
    except BlockingIOError:
        return False
    return True
