"""A supervisor in a child process, as a Stream."""

import os
import pwd
import socket
import subprocess
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from sandbox import bootstrap
from sandbox.backends.chores import Chores
from sandbox.supervisor.frames import CHUNK_BYTES

_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_LAST_WORDS_BYTES = 500
_CLEAR_UP_SECONDS = 60


class ChildStream:
    def __init__(
        self, python: str, user: pwd.struct_passwd | None, folder_prefix: str, chores: Chores
    ) -> None:
        self._chores = chores
        self._last_words = ""
        self._closing = threading.Lock()
        self._ending: threading.Event | None = None
        path = dict.fromkeys((str(Path(python).parent), *_SYSTEM_PATH))
        identity: dict[str, Any] = (
            {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if user else {}
        )
        with ExitStack() as undo:
            self._errors = undo.enter_context(tempfile.TemporaryFile())
            self._socket, theirs = socket.socketpair()
            undo.enter_context(self._socket)
            with theirs:
                self._process = subprocess.Popen(
                    [python, *bootstrap.COMMAND[1:], folder_prefix],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=self._errors,
                    cwd="/",
                    env={"PATH": os.pathsep.join(path), "TMPDIR": tempfile.gettempdir()},
                    # Out of reach of the terminal and its Ctrl-C, so that it can clear up.
                    start_new_session=True,
                    **identity,
                )
            undo.pop_all()

    def send(self, data: memoryview, timeout: float) -> int:
        self._socket.settimeout(timeout)
        return self._socket.send(data)

    def receive(self, timeout: float) -> bytes:
        self._socket.settimeout(timeout)
        try:
            return self._socket.recv(CHUNK_BYTES)
        except BlockingIOError:
            raise TimeoutError from None

    def ran_out_of_memory(self) -> bool:
        return False

    def last_words(self) -> str:
        return self._last_words

    def close(self) -> None:
        with self._closing:
            if self._ending is None:
                # At this the child ends all its descendants, and removes its folder.
                with suppress(OSError):
                    self._socket.shutdown(socket.SHUT_RDWR)
                self._ending = self._chores.start(self._reap)

    def wait_until_gone(self) -> None:
        if self._ending:
            self._ending.wait()

    def _reap(self) -> None:
        with self._socket, self._errors:
            try:
                self._process.wait(_CLEAR_UP_SECONDS)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
            self._errors.seek(max(0, self._errors.seek(0, os.SEEK_END) - _LAST_WORDS_BYTES))
            self._last_words = self._errors.read(_LAST_WORDS_BYTES).decode(errors="replace").strip()
