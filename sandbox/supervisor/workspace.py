"""Files in and out. No user process is alive while any of this runs."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sandbox.supervisor import link
from sandbox.supervisor.frames import CHUNK_BYTES, Tag, frame, message
from sandbox.supervisor.settings import Settings


class Uncollectable(Exception):
    """The workspace is past a limit. The host has the words for each `limit`."""

    def __init__(self, limit: str, path: str = "") -> None:
        self.limit, self.path = limit, path


def remove(path: str) -> None:
    target = Path(path)
    if target.is_dir():
        target.rmdir()
    else:
        target.unlink()


def put(path: str, kind: str, executable: bool, size: int) -> None:
    if kind == "folder":
        Path(path).mkdir()
        return
    with Path(path).open("wb") as file:
        while file.tell() < size:
            file.write(link.receive()[1])
    Path(path).chmod(0o755 if executable else 0o644)


def send_files(paths: list[str]) -> None:
    for path in paths:
        for chunk in _chunks(path):
            link.send(frame(Tag.DATA, chunk))


class Listing:
    """One walk over the workspace, which also strips what a manifest cannot carry."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folders: list[str] = []
        self._files: list[tuple[str, os.stat_result]] = []
        self._size = 0
        self.removed: list[str] = []

    @property
    def has_hard_links(self) -> bool:
        return any(status.st_nlink > 1 for _, status in self._files)

    def take(self) -> None:
        waiting = [""]
        while waiting:
            folder = waiting.pop()
            make_plain(folder or ".", 0o755)
            for item in list(os.scandir(folder or ".")):
                path = folder + item.name
                if len(os.fsencode(path)) > self._settings.path_bytes or printable(path) != path:
                    raise Uncollectable("name", path)
                if item.is_dir(follow_symlinks=False):
                    self._folders.append(path)
                    waiting.append(path + "/")
                elif item.is_file(follow_symlinks=False):
                    self._add_file(path, item.stat())
                else:
                    Path(path).unlink()
                    self.removed.append(path)
                if max(len(self._files), len(self._folders)) > self._settings.files:
                    raise Uncollectable("files")

    def entries(self) -> Iterator[bytes]:
        """Every file is hashed afresh: a write through mmap leaves no trace in its times."""
        for path in self._folders:
            yield message(Tag.ENTRY, path=path, kind="folder")
        for path, status in self._files:
            executable = bool(status.st_mode & stat.S_IXUSR)
            make_plain(path, 0o755 if executable else 0o644)
            digest = hashlib.sha256()
            for chunk in _chunks(path):
                digest.update(chunk)
            yield message(
                Tag.ENTRY,
                path=path,
                kind="file",
                executable=executable,
                size=status.st_size,
                sha256=digest.hexdigest(),
            )

    def _add_file(self, path: str, status: os.stat_result) -> None:
        # Apparent sizes, so that holes and hard links count as what they would cost the host.
        self._size += status.st_size
        if status.st_size > self._settings.file_bytes:
            raise Uncollectable("file_size", path)
        if self._size > self._settings.workspace_bytes:
            raise Uncollectable("workspace_size")
        self._files.append((path, status))


def make_plain(path: str, mode: int) -> None:
    """Set the mode, and drop extended attributes and access lists."""
    Path(path).chmod(mode)
    with suppress(OSError):
        for attribute in os.listxattr(path):
            os.removexattr(path, attribute)


def printable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def _chunks(path: str) -> Iterator[bytes]:
    with Path(path).open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk
