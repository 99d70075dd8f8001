"""A keyed session's ledger between processes, and the lock by which they take turns at work_dir.

It is kept in the user's state folder. Losing it is safe: `rejoining` then goes by the files' bytes.
"""

import asyncio
import hashlib
import json
import os
import secrets
import sys
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_state_path

from mayrun._errors import MayrunError, logger
from mayrun._files.disk import Known, Stamp, birth_of, real
from mayrun._files.ledger import Agreed

FORMAT = 1
KEPT_SECONDS = 30 * 24 * 60 * 60
# A process may hold the lock for as long as a transfer takes.
LOCK_SECONDS, QUIET_SECONDS, RETRY_SECONDS = 900, 10, 0.02


@dataclass(frozen=True)
class Saved:
    # The workspace's version that work_dir has.
    version: str
    agreed: Agreed


class SavedLedger:
    """Call all but `locked` only while holding the lock."""

    def __init__(self, url: str, session_id: str, work_dir: Path) -> None:
        self._root = real(work_dir)
        self._folder = user_state_path("mayrun", appauthor=False) / "ledgers"
        self._path = self._folder / f"{_name(url, session_id, str(self._root))}.json"
        # What this process last read or wrote, and the random first line that it had.
        self._last: Saved | None = None
        self._mark = b""
        self._has_warned = False

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        start, has_told = time.monotonic(), False
        with ExitStack() as held:
            while not self._lock(held):
                waited = time.monotonic() - start
                if waited > LOCK_SECONDS:
                    raise MayrunError(f"Another process keeps {self._root} locked. Stop it.")
                if waited > QUIET_SECONDS and not has_told:
                    has_told = True
                    logger.warning("Waiting for another process, which has locked %s", self._root)
                await asyncio.sleep(RETRY_SECONDS)
            yield

    def first_read(self) -> Saved | None:
        """None unless work_dir is the folder that it was saved for, and has not been emptied."""
        self._prune()
        saved = self.read()
        with suppress(OSError):
            if saved and any(self._root.iterdir()):
                self._path.touch()
                return saved
        # Or it would count again as soon as something arrives.
        self._forget()
        return None

    def read(self) -> Saved | None:
        """What another process has saved since this one last looked, if anything."""
        try:
            with self._path.open("rb") as file:
                if (mark := file.readline()) == self._mark:
                    return None
                stored = json.load(file)
            self._mark = mark
            if stored["format"] != FORMAT:
                return None
            saved = Saved(str(stored["version"]), _agreed(stored))
            if not self._is_same_folder(stored["folder"], saved.agreed):
                return None
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None
        self._last = saved
        return saved

    def write(self, saved: Saved) -> None:
        if saved == self._last:
            return
        self._last, mark = saved, f"{secrets.token_hex(8)}\n".encode()
        new = self._path.with_suffix(f".{mark.decode().strip()}.new")
        try:
            about = {"format": FORMAT, "version": saved.version, "folder": self._identity()}
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            new.touch(mode=0o600)
            new.write_bytes(mark + json.dumps(about | _stored(saved.agreed)).encode())
            new.replace(self._path)
            self._mark = mark
        except OSError as error:
            self._forget()
            with suppress(OSError):
                new.unlink()
            if not self._has_warned:
                self._has_warned = True
                logger.warning(
                    "The state of work_dir cannot be saved (%s). The next process will undo any "
                    "deletion or revert that this one has not sent.",
                    error,
                )

    def _lock(self, held: ExitStack) -> bool:
        """False if another process has it. Where nothing can be locked, nothing is."""
        if sys.platform != "win32":
            import fcntl

            # The folder itself, so that two containers that share only that still take turns.
            with suppress(OSError), ExitStack() as trying:
                descriptor = os.open(self._root, os.O_RDONLY)
                trying.callback(os.close, descriptor)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    return False
                # Closing would not be enough if the program has forked meanwhile.
                trying.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
                held.push(trying.pop_all())
                return True
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path = self._folder / f"{_name(str(self._root))}.lock"
            held.enter_context(FileLock(path, timeout=0, mode=0o600))
        except Timeout:
            return False
        except (OSError, NotImplementedError):
            pass
        return True

    def _identity(self) -> list[int | None]:
        return [self._root.stat().st_ino, birth_of(self._root)]

    def _is_same_folder(self, identity: list[int | None], agreed: Agreed) -> bool:
        """A fresh checkout often gets the inode of the folder that it replaces."""
        if identity != self._identity():
            return False
        return identity[1] is not None or any(
            known.stamp and known.stamp.is_same_inode(Stamp.at(self._root / name))
            for name, known in agreed.known.items()
        )

    def _forget(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def _prune(self) -> None:
        for path in [*self._folder.glob("*.json"), *self._folder.glob("*.new")]:
            with suppress(OSError):
                if path != self._path and time.time() - path.stat().st_mtime > KEPT_SECONDS:
                    path.unlink()


def _name(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _stored(agreed: Agreed) -> dict[str, object]:
    def row(known: Known) -> list[object]:
        stamp = known.stamp and list(vars(known.stamp).values())
        return [known.kind, known.sha256, known.executable, stamp]

    return {
        "known": {name: row(known) for name, known in agreed.known.items()},
        "outside": {name: [str(path), row(sent)] for name, (path, sent) in agreed.outside.items()},
        "named": sorted(agreed.named),
        "modes": agreed.modes,
        "apart": agreed.apart,
    }


def _agreed(stored: Any) -> Agreed:
    def known(row: Any) -> Known:
        kind, sha256, executable, stamp = row
        return Known(kind, sha256, executable, stamp and Stamp(*stamp))

    return Agreed(
        {name: known(row) for name, row in stored["known"].items()},
        {name: (Path(path), known(row)) for name, (path, row) in stored["outside"].items()},
        set(stored["named"]),
        dict(stored["modes"]),
        dict(stored["apart"]),
    )
