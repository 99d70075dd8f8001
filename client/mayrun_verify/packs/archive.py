"""Opens a pack's archive, and proves that each member is the one that was signed."""

import hashlib
import io
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from mayrun_verify import NotProven, require
from mayrun_verify.claims import Scope, scope_of
from mayrun_verify.notes import PublicKey, TreeHead, open_checkpoint
from mayrun_verify.receipt import Event, check_nothing_is_withheld, parsed, proven, require_members

FORMAT = "mayrun-pack"
VERSION = 1
REPORT, TABLE, EVENTS, LISTS = "report.html", "requests.csv", "events.jsonl", "lists.jsonl"
MEMBERS = (REPORT, TABLE, EVENTS, LISTS)
INDEX, SIGNATURE = "pack.json", "signature.json"
# These two are read before any signature is checked.
MAX_UNSIGNED_BYTES = 8 * 1024 * 1024
# The longest is the list of a dataset that has the most files, all with the longest paths.
MAX_LINE_BYTES = 128 * 1024 * 1024
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", re.ASCII)
_DAMAGED = "The archive is damaged, or was not copied whole."


@dataclass(frozen=True, kw_only=True)
class Question:
    """What a pack was made to answer. Times are spelled as in events, and both are included."""

    teams: list[int]
    since: str | None
    until: str | None
    zone: str
    # What was typed, by the filter's name.
    search: dict[str, str]

    @property
    def scope(self) -> Scope:
        return scope_of(self.search)

    def includes(self, at: str) -> bool:
        return (self.since or at) <= at <= (self.until or at)


@dataclass(frozen=True)
class Archive:
    question: Question
    head: TreeHead
    key: PublicKey
    # One for each team.
    issues: list[Event]
    _zip: ZipFile

    def lines_of(self, member: str) -> Iterator[bytes]:
        with self._zip.open(member) as file:
            while line := file.readline(MAX_LINE_BYTES + 1):
                require(len(line) <= MAX_LINE_BYTES, f"{member} has a line of over 128 MiB.")
                yield line


class _Limited(io.BufferedReader):
    """`zipfile` reads an archive's whole directory at once, however large it claims to be."""

    def read(self, size: int | None = -1) -> bytes:
        require((size or 0) <= 2 * MAX_UNSIGNED_BYTES, "This archive has too many members.")
        return super().read(size)


@contextmanager
def opened(file: Path | BinaryIO, keys: Iterable[PublicKey]) -> Iterator[Archive]:
    raw: Any = io.FileIO(file) if isinstance(file, Path) else file
    try:
        with _Limited(raw) as limited, ZipFile(limited) as archive:
            yield _proven(archive, list(keys))
    except (BadZipFile, EOFError, RuntimeError, zlib.error):
        raise NotProven(_DAMAGED) from None


def _proven(archive: ZipFile, keys: list[PublicKey]) -> Archive:
    names = archive.namelist()
    for member in archive.infolist():
        require(0 <= member.header_offset < archive.start_dir, _DAMAGED)
        # `zipfile` unpacks the other methods with no limit.
        require(
            member.compress_type in (ZIP_STORED, ZIP_DEFLATED),
            "The archive was packed again by another method. Give the file as it was made.",
        )
    require(INDEX in names, "This archive is not a Mayrun pack. Give the file as it was made.")
    text = _small(archive, INDEX)
    index = parsed(text)
    require(index["format"] == FORMAT, "This is not a Mayrun pack.")
    require(
        index["version"] == VERSION and type(index["version"]) is int,
        f"This verifier reads packs up to version {VERSION}. Upgrade it.",
    )
    require(len(names) == len(set(names)), "The archive has two members with the same name.")
    require_members(dict.fromkeys(names), INDEX, SIGNATURE, *MEMBERS)
    signature = parsed(_small(archive, SIGNATURE))
    require_members(signature, "checkpoint", "events")
    signed = open_checkpoint(signature["checkpoint"], keys)
    issues = [proven(item, signed) for item in signature["events"]]
    check_nothing_is_withheld(issues)
    require_members(index, "format", "version", "salt", "question", "checkpoint", "members")
    question, head = Question(**index["question"]), open_checkpoint(index["checkpoint"], keys)
    # Times are compared as text, so a look-alike hyphen would empty a period that reads as usual.
    require(
        all(at is None or _TIME.fullmatch(at) for at in (question.since, question.until)),
        "The pack's period is malformed.",
    )
    claim = ("pack.issued", hashlib.sha256(text).hexdigest())
    require(
        issues
        and [issue.fields["team"] for issue in issues] == question.teams
        and all((issue.kind, issue.data.get("pack")) == claim for issue in issues)
        and head.size < issues[0].number,
        f"{INDEX} is not the one that was signed.",
    )
    for name in MEMBERS:
        require(_is_as_listed(archive, name, index["members"][name]), f"{name} was altered.")
    key = next(key for key in keys if key.has_signed(signature["checkpoint"]))
    return Archive(question, head, key, issues, archive)


def _small(archive: ZipFile, name: str) -> bytes:
    with archive.open(name) as file:
        text = file.read(MAX_UNSIGNED_BYTES + 1)
    require(len(text) <= MAX_UNSIGNED_BYTES, f"{name} is over 8 MiB.")
    return text


def _is_as_listed(archive: ZipFile, name: str, listed: Mapping[str, Any]) -> bool:
    """The size comes first, so that no more is unpacked than was signed."""
    member = copy(archive.getinfo(name))
    if member.file_size != listed["size"]:
        return False
    # `zipfile` stops at the stated size, but other programs unpack whatever follows too.
    member.file_size += 1
    digest = hashlib.sha256()
    with archive.open(member) as file:
        while chunk := file.read(1024 * 1024):
            digest.update(chunk)
    return bool(digest.hexdigest() == listed["sha256"])
