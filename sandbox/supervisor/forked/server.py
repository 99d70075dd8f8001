"""A fork server: a `python block.pyc` that is held in its start-up, and copied for each block.

A copy that returns from `serve` lets the start-up go on. So the interpreter itself runs the block,
with no frame beneath it, and reports its errors and its exit as it would for any script.

The supervisor sends one byte and a new line. The server forks, and answers with the new process's
id. For a spare that process waits for a block; for a later tier it loads more, and serves in turn.
"""

from __future__ import annotations

import gc
import marshal
import os
import sys

from sandbox.supervisor.forked import cpython, libraries, process, wire
from sandbox.supervisor.forked.wire import BARE, LINE, READY, SPARE, SPARE_IN_DEMAND, UNFIT, Line

# Compiled here, and so not in each fork.
from sandbox.supervisor.hooks import block, notebook, start  # noqa: F401


def serve(threads: int, workspace: str) -> None:
    """Returns only in a process that is about to run a block."""
    # At the memory limit the kernel then ends the fork servers, and the code has their share.
    process.set_oom_score(1000, process.own_folder())
    process.set_dumpable(False)
    # With a handler, a signal could be taken and leave no trace.
    cpython.handle_interrupts(False)
    os.putenv("OMP_NUM_THREADS", str(threads))
    line, tier = Line(fileno=LINE), BARE
    while True:
        gc.collect()
        # Collections in a fork would otherwise write to, and so copy, every page.
        gc.freeze()
        line.send(READY)
        line, wanted = _fork_on_request(line)
        if wanted in (SPARE, SPARE_IN_DEMAND):
            break
        tier = wanted
        try:
            libraries.load(tier)
        except Exception:  # noqa: BLE001 (a block that imports them will see the cause)
            line.send(UNFIT)
            os._exit(1)
    libraries.freshen(tier, wanted == SPARE_IN_DEMAND, interrupted=lambda: wire.has_news(line))
    _become_the_block(line, workspace)


def _fork_on_request(line: Line) -> tuple[Line, int]:
    """Returns only in the new process. Forked twice, it is the supervisor's own child."""
    while True:
        request, descriptor = wire.take_descriptor(line)
        try:
            if not (middle := os.fork()):
                if child := os.fork():
                    line.send(wire.number(child))
                    os._exit(0)
                line.close()
                return Line(fileno=descriptor), request[0]
            failed = os.waitpid(middle, os.WUNTRACED)[1]
        except OSError:
            failed = True
        if failed:
            os._exit(1)
        os.close(descriptor)
        line.send(READY)


def _become_the_block(line: Line, workspace: str) -> None:
    """Waits for one, and turns into the interpreter that `python script.py` would have started."""
    # The server's own standard input would take its flags from one run to the next.
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.chdir(workspace)
    own_folder = process.own_folder()
    quick_exit = cpython.QuickExit()

    output = wire.take_descriptor(line)[1]
    order = b"".join(iter(lambda: line.recv(1 << 16), b""))
    line.close()
    script, source, environment, oom_score, rules = marshal.loads(order)

    os.setsid()
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    process.set_dumpable(True)
    process.set_oom_score(oom_score, own_folder)
    cpython.handle_interrupts(True)
    os.environ.update(environment)
    sys.argv[1:] = script, source
    start.install(*rules)
    cpython.forget_the_server()
    quick_exit.arm()
