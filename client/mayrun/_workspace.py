"""Sends the user's files up, and brings what runs change back to `work_dir`."""

import hashlib
import logging
import os
import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO, Self

from mayrun._errors import MayrunError
from mayrun._reports import Change, Limits
from mayrun._settings import Settings

logger = logging.getLogger("mayrun")

# These usually hold credentials, which neither the sandbox nor the record should have.
_PRIVATE = re.compile(r"\.git|\.env(\..+)?")


class Workspace:
    def __init__(self, inputs: Sequence[Path], work_dir: Path | None) -> None:
        self._inputs = [path.expanduser().absolute() for path in inputs]
        self.work_dir = work_dir.expanduser().absolute() if work_dir else None
        # The hash that each file had when it last went up or came back.
        self.known: dict[str, str] = {}

    @classmethod
    def of(cls, settings: Settings) -> Self:
        work_dir = None if settings.work_dir is None else Path(settings.work_dir)
        return cls(list(map(Path, settings.inputs)), work_dir)

    def sources(self) -> dict[str, Path]:
        """What goes up, by its path in the workspace."""
        sources: dict[str, Path] = {}
        try:
            for name, path in self._named_paths():
                if name in sources and not sources[name].samefile(path):
                    raise MayrunError(f"{sources[name]} and {path} would both be named {name!r}.")
                sources[name] = path
        except OSError as error:
            raise MayrunError(f"{error.filename} cannot be used: {error.strerror}.") from None
        return sources

    def _named_paths(self) -> Iterator[tuple[str, Path]]:
        if self.work_dir:
            self.work_dir.mkdir(parents=True, exist_ok=True)
            yield from _contents(self.work_dir, "")
        for path in self._inputs:
            if not path.exists():
                raise MayrunError(f"The input {path} does not exist.")
            if not (path.is_file() or path.is_dir()):
                raise MayrunError(f"The input {path} is not a file or a folder.")
            name = Path(os.path.normpath(path)).name
            yield name, path
            if path.is_dir():
                yield from _contents(path, f"{name}/")

    def bring_back(self, changes: Sequence[Change], archive: IO[bytes]) -> list[str]:
        """Apply a run's changes, given its written files. Return a note for each one skipped."""
        notes = []
        with tarfile.open(fileobj=archive, mode="r:") as written:
            members = {member.name: member for member in written}
            for change in changes:
                member = members.get(change.path) if change.change != "deleted" else None
                try:
                    self._apply(change, written.extractfile(member) if member else None)
                except OSError as error:
                    cause = error.strerror or error
                    notes.append(f"{change.path} was left as it is in work_dir: {cause}.")
        return notes

    def _apply(self, change: Change, content: IO[bytes] | None) -> None:
        target = self._target(change.path)
        if change.kind == "folder":
            if change.change != "deleted":
                target.mkdir(parents=True, exist_ok=True)
            else:
                with suppress(OSError):  # Its owner has put something in it.
                    target.rmdir()
            return
        if target.exists() and _sha256(target) not in (
            self.known.get(change.path, ""),
            change.sha256,
        ):
            raise OSError("someone else changed it there")
        if content is None:
            target.unlink(missing_ok=True)
            self.known.pop(change.path, None)
        else:
            _replace(target, content, change.executable)
            self.known[change.path] = change.sha256

    def _target(self, path: str) -> Path:
        assert self.work_dir is not None
        root = self.work_dir.resolve()
        target = root.joinpath(*PurePosixPath(path).parts)
        if (
            Path(os.path.realpath(target)) != target
            or target.is_symlink()
            or root not in target.parents
        ):
            raise OSError("the path goes through a link, or out of the folder")
        # Git would run what is planted there, on the host.
        if ".git" in path.lower().split("/"):
            raise OSError("nothing is written inside .git")
        return target


def pack(sources: dict[str, Path], limits: Limits, archive: IO[bytes]) -> None:
    try:
        _check_sizes(sources, limits)
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
            for name, path in sources.items():
                tar.add(path, name, recursive=False)
    except OSError as error:
        raise MayrunError(f"An input cannot be read: {error}.") from None


def _check_sizes(sources: dict[str, Path], limits: Limits) -> None:
    sizes = {path: path.stat().st_size for path in sources.values() if path.is_file()}
    if len(sizes) > limits.files:
        raise MayrunError(f"There are {len(sizes):,} input files. The limit is {limits.files:,}.")
    for path, size in sizes.items():
        if size > limits.file_bytes:
            raise MayrunError(f"{path} is larger than {limits.file_bytes >> 20} MiB, the limit.")
    if sum(sizes.values()) > limits.workspace_bytes:
        raise MayrunError(f"The inputs total over {limits.workspace_bytes >> 20} MiB, the limit.")


def _contents(folder: Path, prefix: str) -> Iterator[tuple[str, Path]]:
    """Links and special files stay behind, so that nothing outside the folder goes up."""
    for path in sorted(folder.iterdir()):
        if _PRIVATE.fullmatch(path.name):
            logger.warning("%s stays behind. To send it, name it in `inputs`.", path)
        elif not path.is_symlink() and (path.is_file() or path.is_dir()):
            yield prefix + path.name, path
            if path.is_dir():
                yield from _contents(path, f"{prefix}{path.name}/")


def _sha256(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _replace(target: Path, content: IO[bytes], executable: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".mayrun-") as folder:
        partial = Path(folder, "partial")
        with partial.open("wb") as file:
            shutil.copyfileobj(content, file)
        mode = (target if target.exists() else partial).stat().st_mode & 0o666
        partial.chmod(mode | (mode & 0o444) >> 2 if executable else mode)
        partial.replace(target)
