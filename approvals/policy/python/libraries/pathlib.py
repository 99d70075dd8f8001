"""`pathlib`, worked out on patterns."""

import posixpath
from collections.abc import Callable
from functools import partial

from approvals.policy.common.files import Access
from approvals.policy.common.harms import Deed
from approvals.policy.common.wordlists import by_word
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, OPAQUE, quote
from approvals.policy.python.engine import file_calls, registry, text
from approvals.policy.python.model import paths
from approvals.policy.python.model.kinds import FilePath
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.sets import collection
from approvals.policy.python.model.texts import combinations, text_of
from approvals.policy.python.model.values import UNKNOWN, Call, Values, one
from sandbox.bootstrap import WORKSPACE

registry.ORDINARY.add("pathlib")
registry.CLOSED.add("pathlib.{posixpath,ntpath}")
registry.REEXPORTED.add("Path", "pathlib.Path")
registry.OWN_MEMBERS.add("Path", lambda parent: parent.startswith(("matplotlib.pa", "zipfile")))
registry.CLASSES.add(r"pathlib\.\w*Path", lambda values: frozenset(map(_as_path, values)))
registry.CALLS.add("pathlib.{Path,PosixPath}.cwd", lambda scope, call: one(FilePath(WORKSPACE)))
registry.COLUMNS.add("open glob")
registry.PATH_METHODS.add(
    """read_text read_bytes write_text write_bytes unlink rmdir chmod lchmod symlink_to hardlink_to
    link_to iterdir glob rglob mkdir open joinpath with_name with_suffix expanduser"""
)

_ACCESS = by_word({"read_{text,bytes}": Access.READ, "write_{text,bytes}": Access.WRITE})
_ACCESS |= by_word({"exists is_file is_dir stat lstat mkdir touch": Access.LOOK})
_DEEDS = by_word({"unlink rmdir": Deed.DELETE, "chmod lchmod": Deed.SET_PERMISSIONS})
_LINK = (Category.OUTSIDE_WORKSPACE, "Uses {} as a link, which can lead outside the workspace.")
_OWNER = (Category.ENVIRONMENT, "Asks who owns {}.")
_RISKY = by_word({"symlink_to hardlink_to link_to readlink": _LINK, "owner group": _OWNER})
_PURE_METHODS: dict[str, Callable[..., str]] = {
    "joinpath": paths.joined,
    "resolve": lambda path, *_: paths.absolute(path),
    "absolute": paths.absolute,
    "expanduser": str,
    "as_posix": str,
    "relative_to": paths.relative,
    "with_name": lambda path, name: paths.joined(paths.parent(path), name),
    "with_stem": lambda path, stem: paths.joined(
        paths.parent(path), stem + posixpath.splitext(path)[1]
    ),
    "with_suffix": lambda path, suffix: posixpath.splitext(path)[0] + suffix,
}


def _as_path(value: object) -> FilePath:
    return FilePath(text_of(value))


@registry.CALLS.on("pathlib.{Path,PurePath,PosixPath,PurePosixPath}")
def _path(scope: Scope, call: Call) -> Values:
    return frozenset(map(_as_path, text.fold_path(paths.joined, scope, call)))


@registry.CHECKED_CALLS.on("pathlib.{Path,PosixPath}.home")
def _home(scope: Scope, call: Call) -> Values:
    file_calls.touch(scope, one("~"), Access.LOOK)
    return one(FilePath("~"))


@registry.OBJECTS.on("path")
def _call_method(scope: Scope, receiver: FilePath, name: str, call: Call) -> Values:
    this, path = one(receiver), receiver.text
    if name in _DEEDS:
        scope.program.checks += 1
        scope.program.files.destroy([path], _DEEDS[name])
    elif name in ("rename", "replace"):
        scope.program.checks += 1
        scope.program.files.move([path], map(text_of, call.get(0, "target")))
    elif name in _RISKY:
        category, sentence = _RISKY[name]
        scope.flag(category, sentence.format("a file" if path == DATA else quote(path)))
    elif name in _ACCESS:
        file_calls.touch(scope, this, _ACCESS[name])
        return one(OPAQUE) if _ACCESS[name] is Access.READ else UNKNOWN
    elif name == "open":
        opening = call.with_positional([this, *call.positional])
        return file_calls.apply(scope, registry.FILE_CALLS["builtins.open"], opening)
    elif name in ("iterdir", "glob", "rglob"):
        below = "**/" if name == "rglob" else ""
        globs = frozenset(below + text_of(each) for each in call.get(0, "pattern"))
        found = file_calls.listing(scope, this, globs, sees_hidden=True)
        return collection(frozenset(map(FilePath, found)))
    elif name == "walk":
        return file_calls.walk(scope, Call([this]))
    elif name in _PURE_METHODS:
        choices = combinations([this, *call.positional, *filter(None, [call.starred])])
        results = paths.fold(_PURE_METHODS[name], choices)
        return results if name == "as_posix" else frozenset(map(_as_path, results))
    elif name == "as_uri":
        return one("file://" + path)
    return UNKNOWN


def _may_move(name: str, scope: Scope, call: Call) -> Values:
    """`str.replace` takes two arguments, and a series is not usually renamed to `a.csv`."""
    if len(call.positional) == 1 and not call.keywords and file_calls.file_like(call.get(0)):
        return _call_method(scope, FilePath(DATA), name, call)
    return scope.escape_arguments(call)


for method in ("rename", "replace"):
    registry.METHODS.add(method, partial(_may_move, method))
