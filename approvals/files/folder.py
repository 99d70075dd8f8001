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
            changed = path.parents[: 1 if path.parent.exists() else len(Path(name).parts)]
            path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                path.hardlink_to(str(content.name))
            for folder in changed:
                _flush(folder)
        return name


def _touch(path: Path) -> None:
    """Tells an erasure that someone is about to hold it. The kernel's own stamp can be early."""
    now = time.time_ns()
    os.utime(path, ns=(now, now))


def _flush(folder: Path) -> None:
    """Or a power cut could lose the name of a file that the record has."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
