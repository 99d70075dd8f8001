"""The file: a plain tar, written and read as a stream. See docs/guides/deployment.md."""

import io
import json
import os
import re
import shutil
import tarfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from approvals.errors import Invalid
from approvals.files.chunks import Damaged, unpacked
from approvals.files.store import LIST_SUFFIX, Files, SharedFiles

FORMAT_VERSION = 1
_HEAD, _DATABASE, _END = "mayrun-backup.json", "mayrun.sqlite3", "end"
_KEY = re.compile(r"keys/([a-z.-]+)")
_FILE = re.compile(rf"files/(\d+|{SharedFiles.PLACE})/([0-9a-f]{{64}})({re.escape(LIST_SUFFIX)})?")


@dataclass(frozen=True)
class Unpacked:
    database: Path
    keys: dict[str, str] = field(default_factory=dict)


def write(
    target: IO[bytes],
    database: Path,
    keys: Mapping[str, str],
    files: Iterable[tuple[int | str, str]],
) -> int:
    """Returns how many of the files were missing from the store."""
    missing = 0
    added: set[str] = set()
    with tarfile.open(fileobj=target, mode="w|") as archive:
        _add(archive, _HEAD, io.BytesIO(json.dumps({"version": FORMAT_VERSION}).encode()))
        for name, text in keys.items():
            _add(archive, f"keys/{name}", io.BytesIO(text.encode()))
        with database.open("rb") as content:
            _add(archive, _DATABASE, content)
        for place, sha256 in files:
            try:
                _add_file(archive, Files(place), sha256, added)
            except (FileNotFoundError, Damaged):
                missing += 1
        # A tar that is cut between two members reads as a whole one.
        _add(archive, _END, io.BytesIO())
    return missing


def unpack(source: IO[bytes], scratch: Path) -> Unpacked:
    """Files go straight to the store, by their content. Nothing is extracted by name."""
    found = Unpacked(scratch / _DATABASE)
    try:
        members = _members(source)
        _check_head(*next(members, ("", io.BytesIO())))
        with _Restoring() as store:
            is_whole = False
            for name, content in members:
                if is_whole := name == _END and found.database.exists():
                    break
                _take(name, content, found, store)
    except (tarfile.TarError, EOFError, ValueError) as error:
        raise Invalid(f"That is not a whole backup: {error}.") from None
    if not is_whole:
        raise Invalid("That is not a whole backup: it is cut short.")
    for name, files, sha256 in store.lists:
        if not files.is_intact(sha256):
            raise _damaged(name)
    return found


class _Restoring(ExitStack):
    """Saves the files of each place together."""

    def __init__(self) -> None:
        super().__init__()
        self._places: dict[str, Files] = {}
        # They can be checked only once their chunks can be read.
        self.lists: list[tuple[str, Files, str]] = []

    def take(self, member: re.Match[str], content: IO[bytes]) -> None:
        name, (place, sha256, suffix) = member[0], member.groups()
        if (files := self._places.get(place)) is None:
            files = self._places[place] = Files(place)
            self.enter_context(files.together())
        if suffix:
            files.save_list(sha256, content.read())
            self.lists.append((name, files, sha256))
        elif files.save_whole(content) != sha256:
            raise _damaged(name)


def _damaged(name: str) -> Invalid:
    return Invalid(f"The backup is damaged: {name} has other content than its name says.")


def _add_file(archive: tarfile.TarFile, files: Files, sha256: str, added: set[str]) -> None:
    """In the form that it is stored in, so a chunk is there once."""

    def add_whole(sha256: str) -> None:
        if (name := f"files/{files.place}/{sha256}") not in added:
            with files.open_whole(sha256) as content:
                _add(archive, name, content)
            added.add(name)

    try:
        add_whole(sha256)
    except FileNotFoundError:
        stored = files.read_list(sha256)
        for chunk in unpacked(stored):
            add_whole(chunk.sha256)
        _add(archive, f"files/{files.place}/{sha256}{LIST_SUFFIX}", io.BytesIO(stored))


def _add(archive: tarfile.TarFile, name: str, content: IO[bytes]) -> None:
    header = tarfile.TarInfo(name)
    header.size, header.mode, header.mtime = content.seek(0, os.SEEK_END), 0o600, int(time.time())
    content.seek(0)
    archive.addfile(header, content)
    # tarfile would remember every header.
    archive.members.clear()  # type: ignore[attr-defined]


def _members(source: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(fileobj=source, mode="r|*") as archive:
        while member := archive.next():
            if member.isreg() and (content := archive.extractfile(member)):
                yield member.name, content
            archive.members.clear()  # type: ignore[attr-defined]


def _check_head(name: str, content: IO[bytes]) -> None:
    if name != _HEAD:
        raise Invalid("That file was not made by `mayrun backup`.")
    if json.load(content) != {"version": FORMAT_VERSION}:
        raise Invalid("That backup was made by a newer Mayrun. Restore it with that one.")


def _take(name: str, content: IO[bytes], found: Unpacked, store: _Restoring) -> None:
    if name == _DATABASE:
        with found.database.open("wb") as target:
            shutil.copyfileobj(content, target)
    elif key := _KEY.fullmatch(name):
        found.keys[key[1]] = content.read().decode()
    elif member := _FILE.fullmatch(name):
        store.take(member, content)
