import os
from contextlib import suppress
from pathlib import Path

from django.core.files import File
from django.core.files.storage import FileSystemStorage


class Folder(FileSystemStorage):
    """Takes a temporary file from the same folder, so a stored file is whole or absent."""

    def __init__(self) -> None:
        super().__init__(allow_overwrite=True)

    def _save(self, name: str, content: "File[bytes]") -> str:
        path = Path(self.path(name))
        try:
            # Tells an erasure that someone is about to hold this file again.
            os.utime(path)
        except FileNotFoundError:
            content.flush()
            os.fsync(content.fileno())
            path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                path.hardlink_to(str(content.name))
        return name
