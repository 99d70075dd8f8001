"""The file: a plain tar, written and read as a stream. See docs/guides/deployment.md."""

import io
import json
import os
import re
import shutil
import tarfile
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

from approvals.errors import Invalid
from approvals.files.store import CHUNK_BYTES, TeamFiles

FORMAT_VERSION = 1
_HEAD, _DATABASE, _END = "mayrun-backup.json", "mayrun.sqlite3", "end"
_KEY = re.compile(r"keys/([a-z.-]+)")
_FILE = re.compile(r"files/(\d+)/([0-9a-f]{64})")


@dataclass(frozen=True)
class Unpacked:
    database: Path
    keys: dict[str, str] = field(default_factory=dict)


def write(
    target: IO[bytes], database: Path, keys: Mapping[str, str], files: Iterable[tuple[int, str]]
) -> int:
    """Returns how many of the files were missing from the store."""
    missing = 0
    with tarfile.open(fileobj=target, mode="w|") as archive:
        _add(archive, _HEAD, io.BytesIO(json.dumps({"version": FORMAT_VERSION}).encode()))
        for name, text in keys.items():
            _add(archive, f"keys/{name}", io.BytesIO(text.encode()))
        with database.open("rb") as content:
            _add(archive, _DATABASE, content)
        for team_id, sha256 in files:
            try:
                with TeamFiles(team_id).open(sha256) as content:
                    _add(archive, f"files/{team_id}/{sha256}", content)
            except FileNotFoundError:
                missing += 1
        # A tar that is cut between two members reads as a whole one.
        _add(archive, _END, io.BytesIO())
    return missing


def unpack(source: IO[bytes], scratch: Path) -> Unpacked:
    """Files go straight to the store, by their content. Nothing is extracted by name."""
    unpacked = Unpacked(scratch / _DATABASE)
    try:
        members = _members(source)
        _check_head(*next(members, ("", io.BytesIO())))
        for name, content in members:
            if name == _END and unpacked.database.exists():
                return unpacked
            _take(name, content, unpacked)
    except (tarfile.TarError, EOFError, ValueError) as error:
        raise Invalid(f"That is not a whole backup: {error}.") from None
    raise Invalid("That is not a whole backup: it is cut short.")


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


def _take(name: str, content: IO[bytes], unpacked: Unpacked) -> None:
    if name == _DATABASE:
        with unpacked.database.open("wb") as target:
            shutil.copyfileobj(content, target)
    elif key := _KEY.fullmatch(name):
        unpacked.keys[key[1]] = content.read().decode()
    elif stored := _FILE.fullmatch(name):
        chunks = iter(partial(content.read, CHUNK_BYTES), b"")
        if TeamFiles(int(stored[1])).save(chunks) != stored[2]:
            raise Invalid(f"The backup is damaged: {name} has other content than its name says.")
