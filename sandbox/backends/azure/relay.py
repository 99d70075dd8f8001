"""Lives in an Azure session's interpreter, and passes bytes between calls and the supervisor.

It is sent as source, and uses only the standard library of Python 3.9.
"""

from __future__ import annotations

import base64
import hashlib
import json
import os
import select
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# As base64, this fits the 4,096 characters of output that Azure keeps. More travels as a file.
INLINE_BYTES = 2048
# Well under Azure's 128 MB for a file.
PIECE_BYTES = 8 * 1024 * 1024
_LISTEN_SECONDS = 1.0
_QUIET_SECONDS = 0.2


def file_name(number: int, direction: str) -> str:
    return f"mayrun-{number}-{direction}.bin"


class Relay:
    def __init__(self, arguments: list[str], files: str) -> None:
        self._files = Path(files)
        self._number, self._answer = 0, ""
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the session)
        self._socket, theirs = socket.socketpair()
        path = f"{Path(sys.executable).parent}:{os.environ.get('PATH', os.defpath)}"
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, *arguments],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._errors,
                env={"PATH": path, "TMPDIR": tempfile.gettempdir()},
                start_new_session=True,
            )

    def exchange(self, number: int, inline: str | None, uploaded: str, listen: bool) -> str:
        """Each number is acted on once. With no `inline`, it only asks for that answer again."""
        if number == self._number:
            return self._answer
        if number != self._number + 1:
            raise LookupError("A call came out of turn.")
        (self._files / file_name(self._number, "out")).unlink(missing_ok=True)
        # Taken first, so that the original can do nothing if it turns up after all.
        self._number, self._answer = number, json.dumps({"lost": "A call did not arrive."})
        if inline is not None:
            data = self._take_upload(uploaded) if uploaded else base64.b64decode(inline)
            self._answer = json.dumps(self._pass_on(data, listen))
        return self._answer

    def _take_upload(self, sha256: str) -> bytes:
        file = self._files / file_name(self._number, "in")
        data = file.read_bytes()
        file.unlink()
        if hashlib.sha256(data).hexdigest() != sha256:
            raise ValueError("An upload was damaged.")
        return data

    def _pass_on(self, data: bytes, listen: bool) -> dict[str, object]:
        try:
            if data:
                self._socket.sendall(data)
            heard = self._listen() if listen else b""
        except (OSError, EOFError):
            self._errors.seek(0)
            last_words = self._errors.read()[-300:].decode(errors="replace")
            return {"lost": f"The supervisor has ended. {last_words}".strip()}
        if len(heard) <= INLINE_BYTES:
            return {"inline": base64.b64encode(heard).decode()}
        (self._files / file_name(self._number, "out")).write_bytes(heard)
        return {"size": len(heard)}

    def _listen(self) -> bytes:
        heard, deadline = bytearray(), time.monotonic() + _LISTEN_SECONDS
        while len(heard) < PIECE_BYTES and (left := deadline - time.monotonic()) > 0:
            wait = min(left, _QUIET_SECONDS) if heard else left
            if not select.select([self._socket], [], [], wait)[0]:
                break
            if not (data := self._socket.recv(min(PIECE_BYTES - len(heard), 1024 * 1024))):
                if heard:
                    break
                raise EOFError
            heard += data
        return bytes(heard)
