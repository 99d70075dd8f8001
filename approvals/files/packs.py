"""Evidence packs that wait to be downloaded. Each is in parts, so a bucket can stream it."""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from django.conf import settings
from django.core.files.storage import storages

from approvals.files.store import Storage

PART_BYTES = 4 * 1024 * 1024
_FOLDER = "packs"
# Exactly as they are named here, since the folder may hold its owner's files too.
_PART = re.compile(r"([0-9a-f-]{36}-[0-9]+)-([0-9]+)")


@dataclass(frozen=True)
class PackFile:
    name: str
    parts: int

    def save_part(self, index: int, content: bytes) -> None:
        with _storage().batch() as batch:
            batch.put(self._part(index), content)

    def chunks(self) -> Iterator[bytes]:
        return (_storage().read(self._part(index)) for index in range(self.parts))

    def delete(self) -> None:
        for index in range(self.parts):
            _storage().delete(self._part(index))

    def _part(self, index: int) -> str:
        return f"{_FOLDER}/{self.name}-{index}"


def packs_in_store() -> list[PackFile]:
    """As the store lists them, whatever the rows say. A bucket need not allow that."""
    try:
        _, names = _storage().listdir(_FOLDER)
    except (FileNotFoundError, PermissionError):
        return []
    parts: dict[str, int] = {}
    for part in filter(None, map(_PART.fullmatch, names)):
        parts[part[1]] = max(parts.get(part[1], 0), int(part[2]) + 1)
    return [PackFile(name, count) for name, count in parts.items()]


def scratch_file() -> BinaryIO:
    """It has no name, so a process that is killed leaves no copy for an erasure to miss."""
    Path(settings.MEDIA_ROOT).mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryFile(dir=settings.MEDIA_ROOT)


def _storage() -> Storage:
    return cast(Storage, storages["default"])
