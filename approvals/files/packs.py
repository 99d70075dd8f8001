"""Evidence packs that wait to be downloaded. Each is in parts, so a bucket can stream it."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from django.conf import settings
from django.core.files.storage import storages

from approvals.files.store import Storage

PART_BYTES = 4 * 1024 * 1024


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
        return f"packs/{self.name}-{index}"


def scratch_file() -> BinaryIO:
    """It has no name, so a process that is killed leaves no copy for an erasure to miss."""
    Path(settings.MEDIA_ROOT).mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryFile(dir=settings.MEDIA_ROOT)


def _storage() -> Storage:
    return cast(Storage, storages["default"])
