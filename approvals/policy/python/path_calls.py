"""Functions that work out a path, or that list, copy or enter one."""

import posixpath
from collections.abc import Callable
from functools import partial

from approvals.policy import patterns
from approvals.policy.files import Access
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, NAME
from approvals.policy.python import (
    file_calls,
    functions,
    paths,
    text,
)
from approvals.policy.python.scopes import Handler, Scope
from approvals.policy.python.values import (
    UNKNOWN,
    Call,
    FilePath,
    Handle,
    Items,
    Values,
    collection,
    combinations,
    join,
    one,
    sequence,
    text_of,
)
from approvals.policy.python.watching import CURRENT_FOLDER
from approvals.policy.wordlists import by_word
from sandbox.bootstrap import WORKSPACE

_ARCHIVES: dict[object, str] = {
    "tar": ".tar",
    "gztar": ".tar.gz",
    "bztar": ".tar.bz2",
    "xztar": ".tar.xz",
}


def _fold_path(function: Callable[..., str], scope: Scope, call: Call) -> Values:
    parts = list(call.positional)
    if call.starred:
        parts.append(one(patterns.summarise(map(text_of, call.starred))))
    return text.charged(scope, paths.fold(function, combinations(parts)))


def _path(scope: Scope, call: Call) -> Values:
    return frozenset(FilePath(text_of(path)) for path in _fold_path(paths.joined, scope, call))


def _split(function: Callable[[str], tuple[str, str]], scope: Scope, call: Call) -> Values:
    halves = [function(text_of(path)) for path in call.get(0) or UNKNOWN]
    return sequence([frozenset(side) for side in zip(*halves, strict=True)])


def _list_folder(scope: Scope, call: Call) -> list[str]:
    return paths.listing(scope, call.get(0, "path") - {None} or one("."))


def _listdir(scope: Scope, call: Call) -> Values:
    _list_folder(scope, call)
    scope.program.files.note_origin(NAME, None)
    return collection(one(NAME))


def _scandir(scope: Scope, call: Call) -> Values:
    return one(Items(frozenset(map(FilePath, _list_folder(scope, call))), is_listing=True))


def _read_lines(scope: Scope, call: Call) -> Values:
    """`fileinput`, which can also rewrite each file that it reads."""
    given = call.get(0, "files") or UNKNOWN
    files = join(v.elements if isinstance(v, Items) else one(v) for v in given)
    is_reading = call.get(1, "inplace") <= {False}
    file_calls.touch(scope, files, Access.READ if is_reading else Access.UPDATE)
    return functions.escape_arguments(scope, call)


def _glob(scope: Scope, call: Call) -> Values:
    globs = call.get(0, "pathname")
    paths.listing(scope, call.get(None, "root_dir") or one(""), globs)
    return collection(frozenset(patterns.from_glob(text_of(pattern)) for pattern in globs))


def _chdir(scope: Scope, call: Call) -> Values:
    scope.program.checks += 1
    files = scope.program.files
    before = files.folders
    for folder in call.get(0, "path"):
        files.may_be_in(files.resolve(text_of(folder)))
    if files.folders != before:
        scope.program.watches.note_change(CURRENT_FOLDER)
    return UNKNOWN


def _copy(scope: Scope, call: Call, whole_folder: bool = False) -> Values:
    scope.program.checks += 1
    for source, target in combinations([call.get(0, "src"), call.get(1, "dst")]):
        scope.program.files.copy(text_of(source), text_of(target), whole_folder=whole_folder)
    functions.escape_arguments(scope, call)
    return call.get(1, "dst")


def _make_archive(scope: Scope, call: Call) -> Values:
    choices = combinations([call.get(0, "base_name"), call.get(1, "format") or UNKNOWN])
    archives = frozenset(text_of(name) + _ARCHIVES.get(kind, ".zip") for name, kind in choices)
    file_calls.touch(scope, call.get(2, "root_dir") | call.get(3, "base_dir"), Access.LOOK)
    folders = [call.get(2, "root_dir") - {None}, call.get(3, "base_dir") - {None}]
    for root, base in combinations([each or one(".") for each in folders]):
        scope.program.files.check_folder(paths.joined(text_of(root), text_of(base)))
    file_calls.touch(scope, archives, Access.WRITE)
    return archives


def _temporary(result: object, scope: Scope, call: Call) -> Values:
    """A file or folder that removes itself is as good as one in the workspace."""
    file_calls.touch(scope, call.get(None, "dir"), Access.LOOK)
    if not call.get(None, "dir") and not call.get(None, "delete") <= {True}:
        message = "Leaves a temporary file outside the workspace."
        scope.program.report.flag(Category.OUTSIDE_WORKSPACE, message)
    return one(result)


def _home(scope: Scope, call: Call) -> Values:
    file_calls.touch(scope, one("~"), Access.LOOK)
    return one(FilePath("~"))


JUDGING: dict[str, Handler] = by_word(
    {
        "os.listdir": _listdir,
        "os.scandir": _scandir,
        "os.walk": lambda scope, call: paths.walk(scope, call),
        "os.chdir": _chdir,
        "fileinput.{input,FileInput}": _read_lines,
        "glob.{glob,iglob}": _glob,
        "shutil.{copy,copy2,copyfile}": _copy,
        "shutil.copytree": partial(_copy, whole_folder=True),
        "shutil.make_archive": _make_archive,
        "pathlib.{Path,PosixPath}.home": _home,
    }
)
HANDLERS: dict[str, Handler] = by_word(
    {
        "pathlib.{Path,PurePath,PosixPath,PurePosixPath}": _path,
        "pathlib.{Path,PosixPath}.cwd": lambda scope, call: one(FilePath(WORKSPACE)),
        "os.path.splitext": partial(_split, posixpath.splitext),
        "os.path.split": partial(_split, lambda p: (paths.parent(p), posixpath.basename(p))),
        "tempfile.{TemporaryFile,NamedTemporaryFile,SpooledTemporaryFile}": partial(
            _temporary, Handle(path=f"temporary-{DATA}")
        ),
        "tempfile.TemporaryDirectory": partial(_temporary, FilePath(f"temporary-{DATA}")),
    }
)
HANDLERS |= {name: partial(_fold_path, fold) for name, fold in paths.PURE_FUNCTIONS.items()}
