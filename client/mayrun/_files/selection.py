"""Which of the user's files a session is given, and which stay behind."""

import os
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self

from mayrun._files.names import VERSION_CONTROL, composed, matches_anywhere
from mayrun._models import Settings
from mayrun._secrets import is_secret

# Python's tools make these wherever they run, and trust what they find in them.
TOOL_CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"})
_CACHES = TOOL_CACHES | {".cache", ".ipynb_checkpoints", ".tox", ".nox", ".DS_Store"}


class Reason(StrEnum):
    """Why something stays behind. Those that a task may miss come first."""

    BROKEN_LINK = "broken link"
    SECRET = "may hold credentials"
    EXCLUDED = "excluded"
    SPECIAL = "not a file or a folder"
    PACKAGES = "installed packages"
    VERSION_CONTROL = "version control"
    CACHE = "cache"


@dataclass(frozen=True)
class Selection:
    inputs: tuple[Path, ...] = ()
    work_dir: Path | None = None
    exclude: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    confidential: tuple[str, ...] = ()
    is_keyed: bool = False

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """Paths are fixed now, so that a later `chdir` does not move them."""
        inputs = tuple(map(absolute, settings.inputs))
        work_dir = None if settings.work_dir is None else absolute(settings.work_dir)
        exclude, writable, confidential = (
            tuple(_in_workspace(entry, inputs, work_dir) for entry in globs)
            for globs in (settings.exclude, settings.writable, settings.confidential)
        )
        return cls(inputs, work_dir, exclude, writable, confidential, settings.key is not None)

    def reason_to_leave(self, name: str, path: Path, *, is_folder: bool) -> Reason | None:
        """`name` is the workspace path that the file or folder at `path` would have."""
        last = name.rpartition("/")[2]
        if last in VERSION_CONTROL:
            return Reason.VERSION_CONTROL
        if is_folder and holds_packages(path):
            return Reason.PACKAGES
        if last in _CACHES or (is_folder and _has(path, "CACHEDIR.TAG")):
            return Reason.CACHE
        if any(matches_anywhere(name, pattern) for pattern in self.exclude):
            return Reason.EXCLUDED
        if is_folder:
            # A package goes by its source, so that each file in `credentials/` is judged alone.
            name += "/__init__.py" if _has(path, "__init__.py") else "/"
        return Reason.SECRET if is_secret(name) else None


def holds_packages(folder: Path) -> bool:
    return folder.name == "node_modules" or any(
        _has(folder, marker) for marker in ("pyvenv.cfg", "conda-meta/history")
    )


def _has(folder: Path, name: str) -> bool:
    # It is asked of every folder before each run, and joining a Path takes longer than the look.
    return os.path.lexists(f"{folder}/{name}")


def absolute(path: str | os.PathLike[str]) -> Path:
    # `Path.expanduser` raises for a name such as that of Excel's `~$book.xlsx`.
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111


def name_of(path: Path) -> str:
    """The name under which an input arrives."""
    return composed(_normal(path).name)


def _in_workspace(entry: str, inputs: tuple[Path, ...], work_dir: Path | None) -> str:
    """Turns the user's path to something into the workspace's. Any other entry is that already."""
    path = _normal(absolute(entry))
    # Under an input such as ".", a bare name or glob would be taken for a path by accident.
    is_path = Path(entry).parent != Path()
    for given in map(_normal, inputs):
        if path == given or (is_path and given in path.parents):
            return composed(path.relative_to(given.parent).as_posix())
    if work_dir and path == _normal(work_dir):
        return "*" if is_path or entry == "." else composed(entry)
    if work_dir and Path(entry).is_absolute() and _normal(work_dir) in path.parents:
        return composed(path.relative_to(_normal(work_dir)).as_posix())
    return composed(Path(entry).as_posix())


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))
