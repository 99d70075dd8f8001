import os
from collections.abc import Iterable
from dataclasses import dataclass

StrPath = str | os.PathLike[str]
Paths = Iterable[StrPath] | StrPath


@dataclass(frozen=True)
class Settings:
    """The arguments of `Console.session`. Nothing here names a console or a token."""

    title: str
    inputs: tuple[str, ...] = ()
    work_dir: str | None = None
    timeout: int | None = None
    profile: str = "default"
    on_behalf_of: str | None = None
    writable: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


def as_strings(paths: Paths) -> tuple[str, ...]:
    """A lone path counts as a list of one, not of its letters."""
    several = [paths] if isinstance(paths, str | os.PathLike) else paths
    return tuple(os.fspath(path) for path in several)
