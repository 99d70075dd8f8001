"""Works out paths, and their parts, on patterns."""

import posixpath
from collections.abc import Callable, Iterable

from approvals.policy import patterns
from approvals.policy.patterns import DATA, OPAQUE
from approvals.policy.python.model.kinds import FilePath, Items, Method
from approvals.policy.python.model.sets import join, sequence
from approvals.policy.python.model.texts import text_of
from approvals.policy.python.model.values import Values, one
from sandbox.bootstrap import WORKSPACE


def joined(*parts: str) -> str:
    return patterns.bounded(posixpath.join("", *parts))


def absolute(path: str) -> str:
    if path.startswith(("~", DATA, OPAQUE)) or OPAQUE in path:
        return path
    return posixpath.normpath(posixpath.join(WORKSPACE, path))


def parent(path: str) -> str:
    # A path that is wholly unknown has a parent that is too.
    return path if path in (DATA, OPAQUE, patterns.UNUSED) else posixpath.dirname(path)


def basename(path: str) -> str:
    return posixpath.basename(path.rstrip("/"))


def relative(path: str, start: str = "") -> str:
    path, start = absolute(path), absolute(start)
    if path == start or path.startswith(start + "/"):
        return path[len(start) + 1 :]
    return OPAQUE


def fold(function: Callable[..., str], choices: Iterable[tuple[object, ...]]) -> Values:
    try:
        return frozenset(function(*map(text_of, choice)) for choice in choices)
    except TypeError:  # the wrong number of arguments
        return one(OPAQUE)


def attribute(path: FilePath, name: str) -> Values:
    text = path.text
    if name in ("name", "stem", "suffix"):
        stem, suffix = posixpath.splitext(basename(text))
        return one({"name": stem + suffix, "stem": stem, "suffix": suffix}[name])
    if name == "parent":
        return one(FilePath(parent(text.rstrip("/") or text)))
    if name == "parents":
        ancestors = []
        for _ in range(8):
            text = parent(text)
            ancestors.append(one(FilePath(text)))
        return one(Items(join(ancestors), ancestors))
    if name in ("anchor", "root"):
        return one("/")
    if name == "parts":
        parts = [one(part or "/") for part in text.split("/")]
        return sequence(parts)
    return one(text) if name == "path" else one(Method(path, name))
