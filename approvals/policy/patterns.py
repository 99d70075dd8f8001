"""Text that is only partly known before the code runs.

A pattern is an ordinary string in which a few Unicode noncharacters stand for the unknown
parts, so joining, splitting and normalising it need no special code.
"""

import fnmatch
import glob
import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from approvals.policy.sensitive.kinds import PLACEHOLDER
from approvals.policy.sensitive.scan import Scan

DATA = "\ufdd0"  # comes from data: a cell, a column name, a date
NAME = "\ufdd1"  # comes from listing a folder, so it names something that exists
OPAQUE = "\ufdd2"  # put together in a way that analysis cannot follow
UNUSED = "\ufdd3"  # an argument that nobody passes

MAX_ALTERNATIVES = 128
MAX_PATTERN_LENGTH = 20_000

_MARKER = re.compile("[\ufdd0-\ufdd3]")
_WILDCARD = re.compile(r"\*\*/|\*+|\?|\[[^\]/]{1,40}\]")
_STRUCTURE = re.compile(f"[/\\\\:~(@;{OPAQUE}]|__|^\\.")
_QUOTED = re.compile(r"""(["'])([^"'\n]+)\1""")
_WORD = re.compile(r"""[^\s"'`()\[\]{},;:|&<>=]+""")
_LITERAL_START = re.compile(r"[^*?\[]*")


def paths_typed_in(code: str) -> set[str]:
    """Each whole word and quoted text, read as a path."""
    typed = [*_WORD.findall(code), *(text for _, text in _QUOTED.findall(code))]
    return {posixpath.normpath(each) for each in typed}


def literal(text: str) -> str:
    """Text from the code itself, which must not be able to pose as a marker."""
    return text if text.isascii() else _MARKER.sub("\ufffd", text)


def is_known(pattern: str) -> bool:
    return pattern.isascii() or not _MARKER.search(pattern)


def is_plain(pattern: str) -> bool:
    """Whether the text is inert inside a path, an expression or a query."""
    return not _STRUCTURE.search(pattern)


def summarise(patterns: Iterable[str]) -> str:
    """One pattern to stand for too many."""
    return DATA if all(map(is_plain, patterns)) else OPAQUE


def bounded(pattern: str) -> str:
    return pattern if len(pattern) <= MAX_PATTERN_LENGTH else OPAQUE


def from_glob(text: str) -> str:
    return _WILDCARD.sub(lambda match: "" if match[0] == "**/" else NAME, text)


def fill(pattern: str, filler: str) -> str:
    return _MARKER.sub(filler, pattern)


def matches(pattern: str, path: str) -> bool:
    return fnmatch.fnmatchcase(path, fill(glob.escape(pattern), "*"))


def quote(pattern: str) -> str:
    """A name from the code, made short and printable for a finding."""
    text = fill(pattern, "*")
    if len(text) > 60:
        text = _shortened(text, 40, len(text) - 19)
    return "`" + "".join(c if c.isprintable() and c != "`" else "?" for c in text) + "`"


def _shortened(text: str, head: int, tail: int) -> str:
    """A sensitive value goes with the middle, since no page could mask a part of one."""
    scan = Scan(text)
    for hit in (*scan.hits(0, head), *scan.hits(tail)):
        head, tail = min(head, hit.start), max(tail, hit.end)
    for start, end in (each.span() for each in PLACEHOLDER.finditer(text)):
        head, tail = (end if start < head < end else head), (start if start < tail < end else tail)
    return f"{text[:head]}…{text[tail:]}" if head < tail else text


class Glob(NamedTuple):
    """Finds the files that a glob stands for, as exactly as the real thing would."""

    text: str
    # Whether a wildcard matches a leading dot. It does for `find` and pathlib.
    sees_hidden: bool = False

    def candidates(self, paths: Sequence[str]) -> Sequence[str]:
        return _starting_with(paths, _LITERAL_START.findall(self.text)[0])

    def matches(self, path: str, *, whole_folder: bool) -> bool:
        """With `whole_folder`, it is enough to match a folder that the file is in."""
        wanted, names = self.text.replace("[^", "[!").split("/"), path.split("/")
        reached = {0}  # how many of the names the parts so far can account for
        for part in wanted:
            if part == "**":
                first = min(reached, default=len(names) + 1)
                hidden = (n for n in range(first, len(names)) if not self._fits("*", names[n]))
                reached = set(range(first, next(hidden, len(names)) + 1))
            else:
                reached = {n + 1 for n in reached if n < len(names) and self._fits(part, names[n])}
        return bool(reached) if whole_folder else len(names) in reached

    def _fits(self, part: str, name: str) -> bool:
        is_seen = self.sees_hidden or part.startswith(".") or not name.startswith(".")
        return is_seen and fnmatch.fnmatchcase(name, part)


def _starting_with(paths: Sequence[str], start: str) -> Sequence[str]:
    """`paths` are sorted."""
    return paths[bisect_left(paths, start) : bisect_left(paths, start + "\U0010ffff")]


def inside(paths: Sequence[str], folder: str) -> Sequence[str]:
    return paths if folder == "." else _starting_with(paths, folder + "/")
