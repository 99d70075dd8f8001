"""Reads the file or folder that an operator adds as a dataset."""

import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from django.conf import settings

from approvals import limits
from approvals.errors import Conflict, Invalid, TooLarge
from mayrun._secrets import is_secret
from sandbox.manifest import InvalidManifest, check_path

READ_BYTES = 1024 * 1024

# A file's size, and what else moves when it is written or replaced.
Stamp = tuple[int, ...]


@dataclass
class Source:
    """What was there when it was listed. Paths are relative to `folder`."""

    given: Path
    folder: Path
    files: dict[str, Stamp] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    # Each with the reason.
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(stamp[0] for stamp in self.files.values())

    def read(self, path: str, on_read: Callable[[int], None]) -> Iterator[bytes]:
        left, flags = self.files[path][0], os.O_RDONLY | os.O_NONBLOCK
        try:
            # Whatever has taken its place since has another stamp, be it a link or a pipe.
            with os.fdopen(os.open(self.folder / path, flags), "rb", buffering=0) as file:
                if _stamp(os.fstat(file.fileno())) != self.files[path]:
                    raise _changed(path)
                while left and (part := file.read(min(left, READ_BYTES))):
                    left -= len(part)
                    on_read(len(part))
                    yield part
                if left or file.read(1):
                    raise _changed(path)
        except FileNotFoundError:
            raise _changed(path) from None
        except OSError as error:
            raise _unreadable(error, self.folder / path) from None

    def ensure_unchanged(self) -> None:
        """Or a version could mix files from before and after an update."""
        now = listed(self.given).files
        if differing := now.items() ^ self.files.items():
            raise _changed(min(differing)[0])


def listed(given: Path) -> Source:
    """A link is followed only if it is the very path that was given."""
    try:
        found = given.stat()
        if given.resolve().is_relative_to(_own_folder()):
            raise Invalid(f"{given} is in the console's own data folder. Move it out first.")
        source = Source(given, given if stat.S_ISDIR(found.st_mode) else given.parent)
        if stat.S_ISDIR(found.st_mode):
            _walk(source)
        elif stat.S_ISREG(found.st_mode):
            source.files[_checked(given.name)] = _stamp(found)
    except OSError as error:
        raise _unreadable(error, given) from None
    if not source.files:
        raise Invalid(
            f"{given} has no files to add. Links, special files and files that may hold secrets "
            "do not count."
        )
    if source.size > limits.DATASET_BYTES:
        raise TooLarge(f"{given} holds over {limits.DATASET_BYTES >> 30:,} GiB, the limit.")
    return source


def _walk(source: Source) -> None:
    own, waiting = os.path.relpath(_own_folder(), source.folder.resolve()), [""]
    while waiting:
        prefix = waiting.pop()
        with os.scandir(source.folder / prefix) as entries:
            for entry in entries:
                path, found = prefix + entry.name, entry.stat(follow_symlinks=False)
                if reason := _why_left_out(path, found, own):
                    source.left_out[path] = reason
                elif stat.S_ISDIR(found.st_mode):
                    source.folders.append(_checked(path))
                    waiting.append(f"{path}/")
                else:
                    source.files[_checked(path)] = _stamp(found)
                if max(len(source.files), len(source.folders)) > limits.DATASET_FILES:
                    raise TooLarge(
                        f"{source.given} holds over {limits.DATASET_FILES:,} files or folders, the "
                        "limit. Join small files into larger ones, or make several datasets."
                    )


def _why_left_out(path: str, found: os.stat_result, own: str) -> str:
    is_folder = stat.S_ISDIR(found.st_mode)
    if stat.S_ISLNK(found.st_mode):
        return "a link"
    if not (is_folder or stat.S_ISREG(found.st_mode)):
        return "a special file"
    if path == own:
        return "the console's own data"
    return "it may hold secrets" * is_secret(path + "/" * is_folder)


def _own_folder() -> Path:
    return Path(settings.MAYRUN_DATA).resolve()


def _checked(path: str) -> str:
    try:
        check_path(path)
    except InvalidManifest as error:
        raise Invalid(f"{error} Rename it, and add the dataset again.") from None
    return path


def _stamp(found: os.stat_result) -> Stamp:
    return found.st_size, found.st_dev, found.st_ino, found.st_mtime_ns, found.st_ctime_ns


def _changed(path: str) -> Conflict:
    return Conflict(
        f"{path!r} changed while the dataset was being read, so nothing was added. "
        "Try again when nothing writes there, or add a copy."
    )


def _unreadable(error: OSError, path: Path) -> Invalid:
    name = error.filename or str(path)
    return Invalid(f"{str(name)!r} cannot be read, so nothing was added: {error.strerror}.")
