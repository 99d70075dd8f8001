"""Matches paths against an agent's glob, with no backtracking."""

import re
from fnmatch import fnmatchcase

from approvals.file_api.operations import Failed

ALTERNATIVES = 64
_INNERMOST = re.compile(r"\{([^{}]*,[^{}]*)\}")


class Glob:
    """With no `/`, it matches a name at any depth. Only a `.` matches a leading dot."""

    def __init__(self, pattern: str) -> None:
        self._patterns = [
            (each.strip("/").removeprefix("./").split("/"), "/" not in each)
            for each in _expanded(pattern)
        ]

    def matches(self, path: str) -> bool:
        names = path.split("/")
        return any(
            self._fits(parts, names[-1:] if is_bare else names) for parts, is_bare in self._patterns
        )

    def _fits(self, parts: list[str], names: list[str]) -> bool:
        # How many of the names the parts so far can have used up.
        reached = {0}
        for part in parts:
            if part == "**":
                for index, name in enumerate(names):
                    if index in reached and not name.startswith("."):
                        reached.add(index + 1)
            else:
                reached = {n + 1 for n in reached if n < len(names) and _is_like(names[n], part)}
        return len(names) in reached


def _is_like(name: str, part: str) -> bool:
    # `fnmatch` makes patterns that never backtrack far.
    return (part.startswith(".") or not name.startswith(".")) and fnmatchcase(name, part)


def _expanded(pattern: str) -> set[str]:
    done, todo = set(), {pattern}
    while todo:
        each = todo.pop()
        if group := _INNERMOST.search(each):
            todo |= {each[: group.start()] + o + each[group.end() :] for o in group[1].split(",")}
        else:
            done.add(each)
        if len(done) + len(todo) > ALTERNATIVES:
            raise Failed("too_large", f"A glob's braces may give {ALTERNATIVES} patterns at most.")
    return done
