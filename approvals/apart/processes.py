"""Starts workers, and keeps those that are idle. A worker ends when its socket is closed."""

import logging
import os
import socket
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from approvals.apart.errors import Busy
from approvals.apart.forker import NAME_BYTES, PID_BYTES

# Enough to give way, and not so much that a busy machine starves the call.
NICENESS = 5
START_SECONDS = 120
# What an interpreter may need to start. Any other variable could hold a secret.
_INHERITED = (
    *("PYTHONHOME", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX", "PYTHONUTF8"),
    *("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "LANG", "LC_ALL", "LC_CTYPE"),
)

logger = logging.getLogger(__name__)


@dataclass
class Worker:
    pid: int
    pipe: Connection
    # A process cannot get its priority back, so such a worker is not used again.
    gives_way: bool = False

    def give_way(self) -> None:
        if not self.gives_way:
            self.gives_way = True
            with suppress(OSError):
                own = os.getpriority(os.PRIO_PROCESS, 0)
                os.setpriority(os.PRIO_PROCESS, self.pid, own + NICENESS)


class _Forker:
    def __init__(self) -> None:
        paths = os.pathsep.join(str(Path(path).absolute()) for path in sys.path)
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(START_SECONDS)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", "from approvals.apart.forker import main; main()"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=inherited | {"PYTHONPATH": paths},
                cwd="/",
                process_group=0,
            )

    def fork(self, module: str) -> Worker:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            socket.send_fds(self._socket, [module.encode().ljust(NAME_BYTES)], [theirs.fileno()])
            if not (pid := self._socket.recv(PID_BYTES)):
                raise ConnectionResetError
            return Worker(int.from_bytes(pid), Connection(ours.detach()))

    def close(self) -> None:
        self._socket.close()
        self._process.kill()
        self._process.wait()


_forker: _Forker | None = None
_forking = threading.Lock()
_idle: deque[Worker] = deque()


def take(module: str) -> Worker:
    """The one that was used last, whose caches are warm."""
    with suppress(IndexError):
        while (worker := _idle.pop()).pipe.poll():
            # An idle worker says nothing, so this one has died.
            worker.pipe.close()
        return worker
    return start(module)


def keep(worker: Worker) -> None:
    _idle.append(worker)


def start(module: str) -> Worker:
    global _forker
    with _forking:
        # A second try, in case the forker has been killed.
        for _ in range(2):
            try:
                _forker = _forker or _Forker()
                return _forker.fork(module)
            except OSError as error:
                logger.warning("A worker could not be started: %r", error)
                if _forker:
                    _forker.close()
                _forker = None
    raise Busy("The console could not start a worker process. Try again, or tell an admin.")
