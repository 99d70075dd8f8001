"""The console's child, which imports what workers need once, and forks each of them.

Its standard input is a socket. The console sends a module's name there, with a worker's end of a
new socket, and reads the worker's process id.
"""

import gc
import os
import resource
import signal
import socket
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection

from approvals.apart import worker

NAME_BYTES = 256
PID_BYTES = 8


def main() -> None:
    # A service manager signals every process at once, and a console that drains still needs these.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, _reap)
    # A core file would hold agents' code.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with socket.socket(fileno=0) as console, suppress(ConnectionError):
        while _fork_one(console):
            pass
    # The socket closes however the console ends. This process leads a group of its own.
    os.killpg(os.getpid(), signal.SIGKILL)


def _fork_one(console: socket.socket) -> bool:
    name, descriptors, _, _ = socket.recv_fds(console, NAME_BYTES, 1)
    if not descriptors:
        return False
    import_module(name.decode().strip())
    # The collector would write to every object, and so copy pages that workers could share.
    gc.freeze()
    if not (pid := os.fork()):
        try:
            console.close()
            worker.serve(Connection(descriptors[0]))
        finally:
            os._exit(0)
    os.close(descriptors[0])
    console.sendall(pid.to_bytes(PID_BYTES))
    return True


def _reap(*_: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
