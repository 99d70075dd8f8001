"""`pathlib` and `os.path`, worked out on patterns."""

import glob
import posixpath
from collections.abc import Callable, Iterable

from approvals.policy import patterns
from approvals.policy.files import Access
from approvals.policy.findings import Category
from approvals.policy.globs import Glob
from approvals.policy.harms import Deed
from approvals.policy.patterns import DATA, NAME, OPAQUE, quote
from approvals.policy.python import file_calls
from approvals.policy.python.scopes import Scope
from approvals.policy.python.values import (
    NOTHING,
    UNKNOWN,
    Call,
    FilePath,
    Items,
    Method,
    Values,
    collection,
    combinations,
    join,
    one,
    sequence,
    text_of,
    texts_of,
)
from approvals.policy.wordlists import expand
from sandbox.bootstrap import WORKSPACE

_ACCESS = {
    **dict.fromkeys(["read_text", "read_bytes"], Access.READ),
    **dict.fromkeys(["write_text", "write_bytes"], Access.WRITE),
    **dict.fromkeys(
        ["exists", "is_file", "is_dir", "stat", "lstat", "mkdir", "touch"], Access.LOOK
    ),
}
_DEEDS = {
    **dict.fromkeys(["unlink", "rmdir"], Deed.DELETE),
    **dict.fromkeys(["chmod", "lchmod"], Deed.SET_PERMISSIONS),
}
_RISKY = {
    **dict.fromkeys(
        ["symlink_to", "hardlink_to", "link_to", "readlink"],
        (Category.OUTSIDE_WORKSPACE, "Uses {} as a link, which can lead outside the workspace."),
    ),
    **dict.fromkeys(["owner", "group"], (Category.ENVIRONMENT, "Asks who owns {}.")),
}
# Only a path has these methods, so they count even on a value that could not be traced.
TELLING_METHODS = expand(
    """read_text read_bytes write_text write_bytes unlink rmdir chmod lchmod symlink_to hardlink_to
    link_to iterdir glob rglob mkdir open joinpath with_name with_suffix expanduser"""
)


def joined(*parts: str) -> str:
    return patterns.bounded(posixpath.join("", *parts))


def absolute(path: str) -> str:
    if path.startswith(("~", DATA, OPAQUE)) or OPAQUE in path:
        return path
    return posixpath.normpath(posixpath.join(WORKSPACE, path))


def parent(path: str) -> str:
    # A path that is wholly unknown has a parent that is too.
    return path if path in (DATA, OPAQUE, patterns.UNUSED) else posixpath.dirname(path)


def _name(path: str) -> str:
    return posixpath.basename(path.rstrip("/"))


def attribute(path: FilePath, name: str) -> Values:
    text = path.text
    if name in ("name", "stem", "suffix"):
        stem, suffix = posixpath.splitext(_name(text))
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


def call_method(scope: Scope, path: str, name: str, call: Call) -> Values:
    this = one(FilePath(path))
    if name in _DEEDS:
        scope.program.checks += 1
        scope.program.files.destroy([path], _DEEDS[name])
    elif name in ("rename", "replace"):
        scope.program.checks += 1
        scope.program.files.move([path], map(text_of, call.get(0, "target")))
    elif name in _RISKY:
        category, sentence = _RISKY[name]
        scope.program.report.flag(
            category, sentence.format("a file" if path == DATA else quote(path))
        )
    elif name in _ACCESS:
        file_calls.touch(scope, this, _ACCESS[name])
        return one(OPAQUE) if _ACCESS[name] is Access.READ else UNKNOWN
    elif name == "open":
        return (
            file_calls.call_named(
                scope, "builtins.open", call.with_positional([this, *call.positional])
            )
            or UNKNOWN
        )
    elif name in ("iterdir", "glob", "rglob"):
        below = "**/" if name == "rglob" else ""
        globs = frozenset(below + text_of(each) for each in call.get(0, "pattern"))
        found = listing(scope, this, globs, sees_hidden=True)
        return collection(frozenset(map(FilePath, found)))
    elif name == "walk":
        return walk(scope, Call([this]))
    elif name in _PURE_METHODS:
        choices = combinations([this, *call.positional, *filter(None, [call.starred])])
        results = fold(_PURE_METHODS[name], choices)
        return results if name == "as_posix" else frozenset(FilePath(text_of(r)) for r in results)
    elif name == "as_uri":
        return one("file://" + path)
    return UNKNOWN


def fold(function: Callable[..., str], choices: Iterable[tuple[object, ...]]) -> Values:
    try:
        return frozenset(function(*map(text_of, choice)) for choice in choices)
    except TypeError:  # the wrong number of arguments
        return one(OPAQUE)


def listing(
    scope: Scope, folders: Values, globs: Values = NOTHING, *, sees_hidden: bool = False
) -> list[str]:
    """With no glob it is a plain listing, from which code picks what it wants."""
    origins: dict[str, Glob | None] = {}
    for folder, text in combinations([texts_of(folders), globs or one("*")]):
        pattern = joined(text_of(folder), patterns.from_glob(text_of(text)))
        origin = Glob(joined(glob.escape(text_of(folder)), text_of(text)), sees_hidden)
        # Two globs may give one pattern, which then stands for neither.
        origins[pattern] = origin if globs and pattern not in origins else None
    for pattern, each in origins.items():
        scope.program.files.note_origin(pattern, each)
    found = list(origins)
    file_calls.touch(scope, frozenset(found), Access.LOOK)
    return found


def walk(scope: Scope, call: Call) -> Values:
    tops = frozenset(map(text_of, call.get(0, "top") or UNKNOWN))
    below = frozenset(listing(scope, tops))
    scope.program.files.note_origin(NAME, None)
    names = collection(one(NAME))
    return collection(sequence([tops | below, names, names]))


def _relative(path: str, start: str = "") -> str:
    path, start = absolute(path), absolute(start)
    if path == start or path.startswith(start + "/"):
        return path[len(start) + 1 :]
    return OPAQUE


_PURE_METHODS: dict[str, Callable[..., str]] = {
    "joinpath": joined,
    "resolve": lambda path, *_: absolute(path),
    "absolute": absolute,
    "expanduser": str,
    "as_posix": str,
    "relative_to": _relative,
    "with_name": lambda path, name: joined(parent(path), name),
    "with_stem": lambda path, stem: joined(parent(path), stem + posixpath.splitext(path)[1]),
    "with_suffix": lambda path, suffix: posixpath.splitext(path)[0] + suffix,
}
PURE_FUNCTIONS: dict[str, Callable[..., str]] = {
    "os.path.join": joined,
    "os.path.abspath": absolute,
    "os.path.realpath": absolute,
    "os.path.relpath": _relative,
    "os.path.dirname": parent,
    "os.path.basename": _name,
    "os.path.normpath": str,
    "os.path.expanduser": str,
    "os.fspath": str,
    "os.fsdecode": str,
    "os.fsencode": str,
    "os.getcwd": lambda: WORKSPACE,
    "textwrap.dedent": lambda text: text,
    "glob.escape": str,
}
