"""Writes a dataset into its volume, in a container where no other code runs.

host                        filler
(PUT DATA*)*  RUN       ->
                        <-  ENDED

That repeats, and a RUN may come in the middle of a file. ENDED says that all so far is on the disk
and matches its hashes, or else names the first problem.
"""

from __future__ import annotations

import ctypes
import hashlib
import json
import os
from contextlib import suppress
from io import BufferedWriter
from pathlib import Path

from sandbox.supervisor import link
from sandbox.supervisor.frames import Tag, message

TARGET = "/dataset"

# The console's database may be on the same disk.
_KEPT_FREE_BYTES = 256 * 1024 * 1024


class Problem(Exception):
    pass


class Filler:
    def __init__(self) -> None:
        self._file: BufferedWriter | None = None

    def put(self, path: str, size: int = 0, sha256: str = "") -> None:
        """A folder has no hash."""
        if not sha256:
            Path(path).mkdir(0o755)
            return
        # It is root's. `cp` passes the mode on, and code must be able to change its own copy.
        self._file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644), "wb")
        self._left, self._sha256, self._digest = size, sha256, hashlib.sha256()
        self.write(b"")

    def write(self, chunk: bytes) -> None:
        assert self._file
        self._file.write(chunk)
        self._digest.update(chunk)
        self._left -= len(chunk)
        if self._left <= 0:
            self._file.close()
            if self._digest.hexdigest() != self._sha256:
                raise Problem("damaged")

    def settle(self, bytes_to_come: int) -> None:
        """Unwritten pages count as memory, so this also keeps a slow disk from ending the fill."""
        folder = os.open(".", os.O_RDONLY)
        try:
            if ctypes.CDLL(None, use_errno=True).syncfs(folder):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        finally:
            os.close(folder)
        disk = os.statvfs(".")
        if disk.f_bavail * disk.f_frsize < bytes_to_come + _KEPT_FREE_BYTES:
            raise Problem("full")


def main() -> None:
    os.umask(0o022)
    os.chdir(TARGET)
    filler, problem = Filler(), ""
    with suppress(link.HostGone):
        while True:
            tag, payload = link.receive()
            problem = problem or _attempt(filler, tag, payload)
            if tag is Tag.RUN:
                link.send(message(Tag.ENDED, problem=problem))


def _attempt(filler: Filler, tag: Tag, payload: bytes) -> str:
    try:
        if tag is Tag.DATA:
            filler.write(payload)
        elif tag is Tag.PUT:
            filler.put(**json.loads(payload))
        else:
            filler.settle(**json.loads(payload))
    except Problem as error:
        return str(error)
    except OSError as error:
        return str(error.strerror)[:100]
    return ""
