"""Keeps all that a console stores private to its user."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from console.environment import Environment

_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_SECRETS = ("mayrun.sqlite3*", "secret-key", "signing-key")
# By name, since the folder may hold its owner's other things too.
_THE_REST = ("files", "demo-work", "signing-key.checkpoint", "*.lock")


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
    # A folder that everyone shares, such as /tmp, is not ours to close.
    if not folder.stat().st_mode & stat.S_ISVTX:
        _close(folder)
    for path in _matching(folder, _SECRETS + _THE_REST):
        _close_all(path)
    # A container's volume may be root's and stay open. What is in it must then be closed.
    if _is_open(folder) and (exposed := next(filter(_is_open, _matching(folder, _SECRETS)), None)):
        raise Exposed(exposed)


def _matching(folder: Path, patterns: tuple[str, ...]) -> Iterator[Path]:
    return (path for pattern in patterns for path in folder.glob(pattern))


def _close_all(path: Path) -> None:
    """Nobody else can look into a closed folder, so later starts do not walk it."""
    if _is_open(path):
        _close(path)
        for inner in path.glob("*"):
            if not inner.is_symlink():
                _close_all(inner)


def _close(path: Path) -> None:
    with suppress(OSError):
        if (mode := stat.S_IMODE(path.stat().st_mode)) & _OTHERS:
            path.chmod(mode & ~_OTHERS)


def _is_open(path: Path) -> bool:
    try:
        return bool(path.stat().st_mode & _OTHERS)
    except FileNotFoundError:
        return False
