"""The supervisor outside a container of its own, where /tmp, HOME and most processes are not ours.

It works in one new folder, whatever paths the host named, and ends only its own descendants. The
first process stays behind to clear up, so that needs neither the supervisor nor the host.
"""

from __future__ import annotations

import ctypes
import json
import os
import resource
import select
import signal
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path

from sandbox.supervisor import link, linux, scratch
from sandbox.supervisor.frames import Settings
from sandbox.supervisor.main import Supervisor

_PR_SET_NO_NEW_PRIVS = 38


def main() -> None:
    """The one argument is how the folder's name begins. Standard input is a Unix socket."""
    settings = Settings(**json.loads(link.receive()[1]))
    linux.protect_self()
    linux.adopt_orphans()  # here a refusal is fatal
    if ctypes.CDLL(None).prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0:
        raise OSError("The supervisor could not give up gaining privileges.")
    folder = Path(tempfile.mkdtemp(prefix=sys.argv[1])).resolve()
    try:
        hangs_up, held_open = os.pipe()
        if not (supervisor := os.fork()):
            _supervise(settings, folder)
        os.close(held_open)
        _wait_for_a_hang_up(link.INCOMING, hangs_up)
        os.kill(supervisor, signal.SIGKILL)
        linux.end_processes(())
    finally:
        scratch.empty(folder)
        folder.rmdir()


def _supervise(settings: Settings, folder: Path) -> None:
    try:
        # A fork does not inherit this. With it, code that detaches ends with its run.
        linux.adopt_orphans()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # One byte over, so that a file cut short here is seen to be past the limit.
        with suppress(ValueError):  # the machine's own limit is lower
            resource.setrlimit(resource.RLIMIT_FSIZE, (settings.file_bytes + 1,) * 2)
        with suppress(link.HostGone):
            Supervisor(_moved_into(folder, settings)).serve()
    except Exception:  # noqa: BLE001 (the host shows it)
        traceback.print_exc()
    finally:
        os._exit(0)


def _moved_into(folder: Path, settings: Settings) -> Settings:
    def made(name: str) -> str:
        (folder / name).mkdir()
        return str(folder / name)

    temporary = made("temporary")
    return settings._replace(
        workspace=made("workspace"),
        home=made("own-home"),
        kit=made("kit"),
        temporary=[temporary],
        own_tmp=temporary,
    )


def _wait_for_a_hang_up(*descriptors: int) -> None:
    watch = select.poll()
    for descriptor in descriptors:
        watch.register(descriptor, select.POLLHUP)
    watch.poll()
