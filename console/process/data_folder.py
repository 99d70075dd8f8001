"""Keeps all that a console stores private to its user."""

import os
import re
import secrets
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from console.settings.environment import Environment

_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_SECRETS = ("mayrun.sqlite3*", "secret-key", "signing-key")
# By path, since the folder may hold its owner's other things too.
_OURS = re.compile(
    r"""
    mayrun\.sqlite3.* | secret-key | signing-key(\.checkpoint)? | \.unfinished-backup-.*
    | (secret-key|startup|serve|signing|stored-files|sending-checkpoints|destination-\d+)\.lock
    | files/(partial-[a-z0-9_]{8} | arriving-\d+-[0-9a-f]{16})
    | files(/store-id | /\d+(/[0-9a-f]{2}(/[0-9a-f]{64})?)?)?
    | demo-work(/.*)?
    """,
    re.VERBOSE | re.DOTALL,
)


class Exposed(Exception):
    """Names a file that stays open to other users."""


def set_up(environment: Environment) -> None:
    os.umask(_OTHERS)
    folder = environment.folder
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "secret-key.lock"):
        key_file = environment.secret_key_file
        if not key_file.exists() or not key_file.stat().st_size:
            key_file.write_text(secrets.token_urlsafe(50))
    holds_only_ours = _close_ours_in(folder, folder)
    # A folder that everyone shares, such as /tmp, is not ours to close.
    if not folder.stat().st_mode & stat.S_ISVTX:
        # Whoever can write to it could put a database of their own in place of ours.
        _close(folder, _OTHERS if holds_only_ours else stat.S_IWGRP | stat.S_IWOTH)
    # A container's volume may be root's and stay open. What is in it must then be closed.
    if _is_open(folder) and (exposed := next(filter(_is_open, _matching(folder, _SECRETS)), None)):
        raise Exposed(exposed)


def _matching(folder: Path, patterns: tuple[str, ...]) -> Iterator[Path]:
    return (path for pattern in patterns for path in folder.glob(pattern))


def _close_ours_in(folder: Path, root: Path) -> bool:
    """True if it holds nothing else. A folder that holds anything else is not ours to close."""
    holds_only_ours = True
    for path in folder.glob("*"):
        is_ours = bool(_OURS.fullmatch(path.relative_to(root).as_posix()))
        # The store or the database may be a link to another disk. Deeper links could lead anywhere.
        is_followed = folder == root or not path.is_symlink()
        # Nobody else can look into a closed folder, so later starts do not walk it.
        if is_ours and is_followed and _is_open(path):
            is_ours = _close_ours_in(path, root)
            if is_ours:
                _close(path, _OTHERS)
        holds_only_ours &= is_ours
    return holds_only_ours


def _close(path: Path, rights: int) -> None:
    with suppress(OSError):
        if (mode := stat.S_IMODE(path.stat().st_mode)) & rights:
            path.chmod(mode & ~rights)


def _is_open(path: Path) -> bool:
    try:
        return bool(path.stat().st_mode & _OTHERS)
    except FileNotFoundError:
        return False
