"""Finds the files that a glob or a folder stands for, as exactly as the real thing would."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

_LITERAL_START = re.compile(r"[^*?\[]*")


class Glob(NamedTuple):
    text: str
    # Whether a wildcard matches a leading dot. It does for `find` and pathlib.
    sees_hidden: bool = False

    def candidates(self, paths: Sequence[str]) -> Sequence[str]:
        return starting_with(paths, _LITERAL_START.findall(self.text)[0])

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
        return is_seen and fnmatchcase(name, part)


def starting_with(paths: Sequence[str], start: str) -> Sequence[str]:
    """`paths` are sorted."""
    return paths[bisect_left(paths, start) : bisect_left(paths, start + "\U0010ffff")]


def inside(paths: Sequence[str], folder: str) -> Sequence[str]:
    return paths if folder == "." else starting_with(paths, folder + "/")
