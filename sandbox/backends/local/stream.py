"""A supervisor in a child process, as a Stream."""

import os
import pwd
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sandbox import bootstrap
from sandbox.backends.chores import Chores
from sandbox.backends.socket_stream import LAST_WORDS_BYTES, SocketStream
from sandbox.supervisor.frames import CHUNK_BYTES

_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_CLEAR_UP_SECONDS = 60


class ChildStream(SocketStream):
    def __init__(
        self, python: str, user: pwd.struct_passwd | None, folder_prefix: str, chores: Chores
    ) -> None:
        self._last_words = ""
        path = dict.fromkeys((str(Path(python).parent), *_SYSTEM_PATH))
        identity: dict[str, Any] = (
            {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if user else {}
        )
        with ExitStack() as undo:
            self._errors = undo.enter_context(tempfile.TemporaryFile())
            ours, theirs = socket.socketpair()
            super().__init__(undo.enter_context(ours), chores)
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

    def _clear_up(self) -> None:
        """At the hang-up the child ends all its descendants, and removes its folder."""
        with self._socket, self._errors:
            try:
                self._process.wait(_CLEAR_UP_SECONDS)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
            self._errors.seek(max(0, self._errors.seek(0, os.SEEK_END) - LAST_WORDS_BYTES))
            self._last_words = self._errors.read(LAST_WORDS_BYTES).decode(errors="replace").strip()
