"""Evidence packs that wait to be downloaded. Each is in parts, so a bucket can stream it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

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


def _storage() -> Storage:
    return cast(Storage, storages["default"])
