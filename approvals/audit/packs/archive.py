"""Puts a pack's members into its archive."""

import hashlib
import io
import json
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from django.utils import timezone

from approvals.audit.checks import Progress
from approvals.audit.receipts import with_proof
from approvals.audit.stored import with_content
from approvals.models import Checkpoint, Event, EventKind
from mayrun_verify import table
from mayrun_verify.packs.archive import FORMAT, INDEX, SIGNATURE, TABLE, VERSION, Question
from mayrun_verify.packs.contents import Contents, is_listed
from mayrun_verify.report import Report

BUFFER_BYTES = 256 * 1024


class ArchiveWriter:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._members: dict[str, dict[str, Any]] = {}

    @contextmanager
    def member(self, name: str) -> Iterator[IO[bytes]]:
        with self._archive.open(_info(name), "w", force_zip64=True) as file:
            hashing = _Hashing(file)
            with io.BufferedWriter(hashing, BUFFER_BYTES) as buffered:
                yield buffered
        self._members[name] = {"size": hashing.size, "sha256": hashing.digest.hexdigest()}

    def add_text(self, name: str, chunks: Iterable[str]) -> None:
        with self.member(name) as file:
            file.writelines(chunk.encode() for chunk in chunks)

    def add_table(self, contents: Contents, total: int, progress: Progress) -> Report:
        report = Report()
        with self.member(TABLE) as file:
            file.write(table.HEADER.encode())
            for done, submitted in enumerate(
                filter(is_listed, contents.of_kind(EventKind.REQUEST_SUBMITTED))
            ):
                if done % 200 == 0:
                    progress("rows", done, total)
                report.add(row := contents.row_of(contents.story_of(submitted)))
                file.write(table.line_of(row).encode())
        return report

    def add_index(self, question: Question, checkpoint: Checkpoint) -> str:
        """Gives its hash. The salt keeps that from telling what was searched for."""
        index = {"format": FORMAT, "version": VERSION, "salt": secrets.token_hex(32)}
        index |= {"question": asdict(question), "checkpoint": checkpoint.note}
        text = json.dumps(index | {"members": self._members}, indent=1).encode()
        self._archive.writestr(_info(INDEX), text)
        return hashlib.sha256(text).hexdigest()

    def add_signature(self, issues: Sequence[Event], checkpoint: Checkpoint) -> None:
        stored = with_content([(each.number, each.body) for each in issues])
        items = [with_proof(each, checkpoint) for each in stored]
        signature = {"checkpoint": checkpoint.note, "events": items}
        self._archive.writestr(_info(SIGNATURE), json.dumps(signature, indent=1))


class _Hashing(io.RawIOBase):
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.digest, self.size = hashlib.sha256(), 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.digest.update(data)
        self.size += len(data)
        return self._file.write(data)


def _info(name: str) -> ZipInfo:
    info = ZipInfo(name, timezone.now().timetuple()[:6])
    info.compress_type, info.external_attr = ZIP_DEFLATED, 0o600 << 16
    return info
