import os
import time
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
            _touch(path)
        except FileNotFoundError:
            content.flush()
            _touch(Path(str(content.name)))
            os.fsync(content.fileno())
            path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                path.hardlink_to(str(content.name))
        return name


def _touch(path: Path) -> None:
    """Tells an erasure that someone is about to hold it. The kernel's own stamp can be early."""
    now = time.time_ns()
    os.utime(path, ns=(now, now))
