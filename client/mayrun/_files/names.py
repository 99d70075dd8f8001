"""Workspace paths, and whether this host can hold one as an ordinary file."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePath, PureWindowsPath

LISTED = 10
LISTED_LENGTH = 200
VERSION_CONTROL = frozenset({".git", ".hg", ".svn", ".bzr", ".jj"})
STAGING = re.compile(r"\.mayrun-[0-9a-f]{16}\.(journal|\d+\.(new|old))", re.IGNORECASE)

_WINDOWS_CHARACTERS = re.compile(r'[\\:<>"|?*\x00-\x1f]')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?")
_WINDOWS_SHORT_NAME = re.compile(r"(?=[^.]{1,8}(\.|$))[^.]*~\d+(\.[^.]{1,3})?")
# HFS+ passes over these when it compares names.
_IGNORABLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def composed(name: str) -> str:
    """The form that a model types. macOS often stores another."""
    return unicodedata.normalize("NFC", name)


def lineage(name: str) -> Iterator[str]:
    """A path, and then each folder that it is in."""
    while name:
        yield name
        name = name.rpartition("/")[0]


def is_covered(path: str, glob: str) -> bool:
    """By an entry of `writable`. A folder's name stands for all that is in it."""
    return (
        f"{path}/".startswith(f"{glob}/")
        or fnmatchcase(path, glob)
        or fnmatchcase(path, f"{glob}/*")
    )


def matches_anywhere(name: str, pattern: str) -> bool:
    """At any depth, in any letter case. A name such as `report[1].csv` also matches itself."""
    name, pattern = name.lower(), pattern.lower().removeprefix("**/")
    return (
        f"/{name}".endswith(f"/{pattern}")
        or fnmatchcase(f"/{name}", f"*/{pattern}")
        or fnmatchcase(f"/{name}", "*/" + pattern.replace("/**/", "/"))
    )


def is_marked(path: str, globs: Sequence[str]) -> bool:
    """By `confidential`, which errs on the wide side."""
    patterns = [composed(glob).removeprefix("./").strip("/") for glob in globs]
    return any(
        matches_anywhere(name, each) for name in lineage(composed(path)) for each in patterns
    )


def listed(items: Iterable[str], separator: str = ", ", at_most: int = LISTED) -> str:
    """The first few, short enough for a log or a model."""
    everything = list(items)
    half = LISTED_LENGTH // 2
    shown = [
        item if len(item) <= LISTED_LENGTH else f"{item[:half]}…{item[-half:]}"
        for item in everything[:at_most]
    ]
    if more := len(everything) - len(shown):
        shown.append(f"and {more:,} more")
    # Whoever named a file must not be able to forge a line, or break an encoder.
    return separator.join(
        "".join(c if c.isprintable() else ascii(c)[1:-1] for c in item) for item in shown
    )


@dataclass(frozen=True)
class Host:
    """The rules for names where `work_dir` is."""

    is_windows: bool
    ignores_case: bool

    @classmethod
    def of(cls, folder: PurePath) -> "Host":
        is_windows = isinstance(folder, PureWindowsPath)
        return cls(is_windows, is_windows or sys.platform == "darwin")

    def identity(self, path: str) -> str:
        """Equal for two paths that would be one file here."""
        return composed(path.casefold() if self.ignores_case else path)

    def objection(self, path: str) -> str:
        """Why nothing may be written or deleted at this path, or empty."""
        for name in path.split("/"):
            if name in ("", ".", "..") or "\0" in name:
                return "it is not a plain path inside the folder"
            # On every host, since a folder may be shared with one that reads the name this way.
            plain = _IGNORABLE.sub("", name).casefold().partition(":")[0].rstrip(". ")
            if plain in VERSION_CONTROL or re.fullmatch(r"(git|hg|svn)~\d", plain):
                return "nothing is changed in a version-control folder"
            if STAGING.fullmatch(plain):
                return "Mayrun keeps that name for itself"
            if self.is_windows and not _is_plain_on_windows(name):
                return "Windows does not take that as a plain name"
        return ""


def _is_plain_on_windows(name: str) -> bool:
    return not (
        _WINDOWS_CHARACTERS.search(name)
        or name.endswith((".", " "))
        or _WINDOWS_DEVICE.fullmatch(name.lower())
        or _WINDOWS_SHORT_NAME.fullmatch(name)
    )
