"""Takes a plan's steps, all of them or none, even if the process is killed.

New bytes are first written beside their place, and what they replace is only moved aside. A journal
lists these files, so that whoever finds it can put everything back. Its first byte is the phase.
"""

import hashlib
import json
import os
import secrets
import sys
import tarfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from mayrun._errors import MayrunError
from mayrun._files.disk import Stamp, is_writable, real, sha256_of
from mayrun._files.names import Host
from mayrun._files.planning import Action, Conflicts, Step

CHUNK_BYTES = 1024 * 1024
FLUSHES_AT_ONCE = 32
# Only while swapping is anything of the user's out of its place.
SWAPPING, AT_REST = b"S", b"R"


@dataclass(frozen=True)
class _Move:
    """A step, as the journal has it."""

    action: Action
    path: Path
    sha256: str
    new: Path
    old: Path


def apply(
    root: Path, steps: Sequence[Step], archive: IO[bytes], modes: Mapping[str, int]
) -> dict[Path, Stamp]:
    """Return each written file's stamp. `modes` are for new files, by path in the workspace.

    Raises Conflicts if the folder fails, and MayrunError if the archive does.
    """
    if not steps:
        return {}
    at = steps[0]
    try:
        homes = _homes(steps)
        path = _journal_home(root, homes) / f".mayrun-{secrets.token_hex(8)}.journal"
        rows = [
            (step.action, _relative(step.path, path), step.change.sha256, _relative(home, path))
            for step, home in zip(steps, homes, strict=True)
        ]
        moves, contents, stamps = _moves(path, rows), _Contents(archive), {}
        journal = path.open("x+b", buffering=0)
        try:
            _lock(journal, wait=True)
            _write_whole(journal, AT_REST + json.dumps(rows).encode())
            for at, move in zip(steps, moves, strict=True):
                if at.action is Action.WRITE:
                    mode = at.found.mode if at.found else modes.get(at.change.path)
                    stamps[at.path] = _stage(at, move.new, contents, mode)
            # Afterwards, so that the disk can take many small files in one go.
            _flush_all([move.new for move in moves if move.action is Action.WRITE])
            _enter(journal, SWAPPING, moves)
            try:
                for at, move in zip(steps, moves, strict=True):
                    _swap(at, move)
                _enter(journal, AT_REST, moves)
            except BaseException:
                _roll_back(journal, moves, path)
                raise
        finally:
            _clear(journal, moves, path)
    except OSError as error:
        raise Conflicts([f"{at.change.path}: {error.strerror or error}"]) from None
    return stamps


def recover(root: Path, path: Path) -> bool:
    """Put back what a killed process left half done.

    False if that process is still at work, or if the journal reaches beyond `root`.
    """
    with path.open("r+b", buffering=0) as journal:
        if not _lock(journal, wait=False):
            return False
        text = journal.read()
        try:
            moves = _moves(path, json.loads(text[1:]))
        except (ValueError, TypeError):
            moves = []  # It was cut short, so nothing was staged yet.
        if not all(_is_inside(root, move) for move in moves):
            return False
        if text[:1] == SWAPPING:
            _roll_back(journal, moves, path)
        _clear(journal, moves, path)
    return True


class _Contents:
    """The files of a download. A fault in it is not the folder's."""

    def __init__(self, archive: IO[bytes]) -> None:
        self._archive = archive
        self._tar: tarfile.TarFile | None = None
        self._members: dict[str, tarfile.TarInfo] = {}

    def copy(self, name: str, sha256: str, target: IO[bytes]) -> None:
        digest = hashlib.sha256()
        with suppress(tarfile.TarError, KeyError):
            if self._tar is None:
                self._tar = tarfile.TarFile(fileobj=self._archive)
                self._members = {member.name: member for member in self._tar if member.isreg()}
            content = self._tar.extractfile(self._members[name])
            while content and (chunk := content.read(CHUNK_BYTES)):
                digest.update(chunk)
                target.write(chunk)
        if digest.hexdigest() != sha256:
            raise MayrunError(f"The download of {name!r} was damaged.")


def _homes(steps: Sequence[Step]) -> list[Path]:
    """For each step, the nearest folder that is there throughout. A rename cannot leave a disk."""
    changing = {step.path for step in steps}
    return [next(up for up in step.path.parents if up not in changing) for step in steps]


def _journal_home(root: Path, homes: Sequence[Path]) -> Path:
    """As high as it can be, where the next session is sure to come across it."""
    above = [path for path in (homes[0], *homes[0].parents) if path.is_relative_to(root)]
    return next(filter(is_writable, reversed(above)), root)


def _relative(path: Path, journal: Path) -> str:
    # So that the journal still holds if the folder is moved.
    return os.path.relpath(path, journal.parent)


def _moves(journal: Path, rows: Sequence[Sequence[str]]) -> list[_Move]:
    moves = []
    for number, (action, name, sha256, home) in enumerate(rows):
        path, folder = (Path(os.path.normpath(journal.parent / each)) for each in (name, home))
        new, old = (folder / f"{journal.stem}.{number}.{age}" for age in ("new", "old"))
        moves.append(_Move(Action(action), path, sha256, new, old))
    return moves


def _is_inside(root: Path, move: _Move) -> bool:
    """A journal may have come with the folder, from anyone."""
    return (
        root in move.path.parents
        and real(move.old.parent).is_relative_to(root)
        and not Host.of(root).objection(move.path.relative_to(root).as_posix())
    )


def _stage(step: Step, path: Path, contents: _Contents, mode: int | None) -> Stamp:
    change = step.change
    with path.open("xb") as file:
        mode = (path.stat().st_mode if mode is None else mode) & 0o777
        if bool(mode & 0o100) != change.executable:
            mode = mode | (mode & 0o444) >> 2 if change.executable else mode & 0o666
        with suppress(PermissionError):  # Some file systems have no modes.
            path.chmod(mode)
        contents.copy(change.path, change.sha256, file)
    if step.found and sys.platform != "win32":
        with suppress(OSError):  # Only root may give a file away.
            owner = step.path.stat()
            os.chown(path, owner.st_uid, owner.st_gid)
    if change.modified:
        os.utime(path, ns=(change.modified * 1000, change.modified * 1000))
    return Stamp.of(path.stat())


def _swap(step: Step, move: _Move) -> None:
    now = Stamp.at(step.path)
    if now and now.is_folder and step.found and step.found.is_folder:
        is_as_planned = not any(step.path.iterdir())
    else:
        is_as_planned = now.looks_like(step.found) if now else step.found is None
    if not is_as_planned:
        raise OSError("someone else changed it there")
    if step.action is Action.MAKE_FOLDER:
        step.path.mkdir()
    elif step.action is Action.REMOVE:
        step.path.rename(move.old)
    else:
        if now:
            try:
                # A second name, so that the first is never missing.
                move.old.hardlink_to(step.path)
            except OSError:
                step.path.rename(move.old)
        move.new.replace(step.path)


def _roll_back(journal: IO[bytes], moves: Sequence[_Move], path: Path) -> None:
    """Goes by what is on the disk, so that it is safe to repeat."""
    try:
        _write_whole(journal, SWAPPING)
        for move in reversed(moves):
            # A link on the way is one that a folder was to replace, or a new one.
            if real(move.path.parent) == move.path.parent:
                _take_back(move)
            elif Stamp.at(move.old):
                raise OSError(f"{move.path.parent} has become a link")
        _enter(journal, AT_REST, moves)
    except OSError as error:
        raise Conflicts(
            [f"earlier files could not be put back ({error}), and {path} says where they are"]
        ) from None


def _take_back(move: _Move) -> None:
    now = Stamp.at(move.path)
    if move.action is Action.MAKE_FOLDER:
        with suppress(OSError):  # It was never made, or the user has put something in it.
            move.path.rmdir()
        return
    was_swapped = move.action is Action.WRITE and not Stamp.at(move.new)
    if was_swapped and now and now.is_file and sha256_of(move.path) == move.sha256:
        move.path.rename(move.new)
        now = None
    if not (old := Stamp.at(move.old)):
        return
    if now is None:
        move.path.parent.mkdir(parents=True, exist_ok=True)
        move.old.rename(move.path)
    elif not now.looks_like(old):
        # The user has written there since, so both are kept.
        move.old.rename(move.path.with_name(f"{move.path.name}.recovered-{secrets.token_hex(3)}"))


def _clear(journal: IO[bytes], moves: Sequence[_Move], path: Path) -> None:
    """What cannot be removed now keeps the journal, and so is tried again."""
    with suppress(OSError):
        with journal:
            journal.seek(0)
            if journal.read(1) == SWAPPING:
                return  # Rolling back failed, so what was moved aside is still needed.
            for leftover in (each for move in moves for each in (move.new, move.old)):
                if found := Stamp.at(leftover):
                    leftover.rmdir() if found.is_folder else leftover.unlink()
        path.unlink()


def _enter(journal: IO[bytes], phase: bytes, moves: Sequence[_Move]) -> None:
    """What was done so far reaches the disk before the journal says that it was."""
    for folder in {each.parent for move in moves for each in (move.path, move.new)}:
        with suppress(OSError):  # Windows and some file systems cannot flush a folder.
            if folder.is_dir():
                _flush(folder)
    _write_whole(journal, phase)
    os.fsync(journal.fileno())


def _flush_all(paths: Sequence[Path]) -> None:
    """Flushes that wait together share the disk's work."""
    if len(paths) <= FLUSHES_AT_ONCE:
        for path in paths:
            _flush(path)
        return
    shares = [paths[start::FLUSHES_AT_ONCE] for start in range(FLUSHES_AT_ONCE)]
    with ThreadPoolExecutor(FLUSHES_AT_ONCE) as threads:
        list(threads.map(lambda share: list(map(_flush, share)), shares))


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _write_whole(journal: IO[bytes], start: bytes) -> None:
    journal.seek(0)
    while start:
        start = start[journal.write(start) :]


def _lock(journal: IO[bytes], *, wait: bool) -> bool:
    """Held until the file is closed or its process dies."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(journal.fileno(), msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(journal, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError as error:
        # Any other error is of a file system that has no locks.
        return not isinstance(error, BlockingIOError | PermissionError)
    return True
