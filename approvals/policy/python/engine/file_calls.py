"""Judges the paths that a call opens or lists."""

import glob
import posixpath
import re
from functools import lru_cache

from approvals.policy import patterns
from approvals.policy.common.files import Access
from approvals.policy.common.wordlists import expand
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, NAME, UNUSED, Glob
from approvals.policy.python.engine import names, registry
from approvals.policy.python.engine.registry import FileCall
from approvals.policy.python.model import paths
from approvals.policy.python.model.kinds import FilePath, Handle, Items
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.sets import collection, join, sequence
from approvals.policy.python.model.texts import combinations, text_of, texts_of
from approvals.policy.python.model.values import NONE, NOTHING, UNKNOWN, Call, Values, one

_PATH_KEYWORDS = expand(
    """file filename fname path filepath filepath_or_buffer path_or_buf path_or_buffer buf io fp
    excel_writer file_name fid source where name file_or_filename outfile f fn filenames
    database folder container_path root_dir workbook"""
)
# Whatever the function, these keywords name a file.
_TELLING_KEYWORDS = {
    **dict.fromkeys(["filepath", "file_path", "fname", "filename", "url"], Access.READ),
    **dict.fromkeys(["out_file", "outfile", "output_file", "memory", "data_home"], Access.WRITE),
    **dict.fromkeys(["savefig", "storage", "train_dir"], Access.WRITE),
}
_VIDEO = (".mp4", ".mov", ".avi", ".webm", ".mkv")
_SOUNDS_LIKE_A_READ = re.compile(
    r"read|load|open|scan|parse$|from_?file|.*(file|reader|load)$", re.I
)
_SOUNDS_LIKE_A_WRITE = re.compile(r"write|save|dump|export|to_|print_|.*(write|writer|dump)$", re.I)
_LOOKS_LIKE_A_FILE = re.compile(
    r"\w+://.*|(\.\.|~\w*)(/.*)?|(/|\./|\.)[^\s/]\S*|[^\s<>]*\.[A-Za-z]\w{0,6}"
)


@lru_cache(maxsize=4096)
def row_for(name: str) -> FileCall | None:
    if name in registry.FILE_CALLS:
        return registry.FILE_CALLS[name]
    if rows := registry.FILE_FAMILIES.matching(name):
        return rows[0]
    if name.partition(".")[0] in names.STANDARD_LIBRARY:
        return None
    return registry.FILE_METHODS.get(name.rpartition(".")[2])


def apply(scope: Scope, row: FileCall, call: Call) -> Values:
    targets = _path_argument(call, row.position)
    if not targets:  # the library may have a keyword of its own for the path
        targets = file_like(join(call.keywords.values()))
    if stylesheet := call.keywords.get("stylesheet"):
        touch(scope, file_like(stylesheet), Access.READ)
    for access in _accesses(row, call):
        touch(scope, targets, access)
        if row.suffix:
            touch(scope, _with_suffix(row, targets, call), access)
    if row.pickles:
        note_pickled(scope, targets | (_with_suffix(row, targets, call) if row.suffix else NOTHING))
    for target in targets:
        if isinstance(target, str) and target.endswith(_VIDEO) and row.access is Access.WRITE:
            scope.flag(Category.PROCESS, "Saves a video, which starts an encoder.")
    if row.opens is None:
        return UNKNOWN
    return frozenset(Handle(row.opens, _path_of(target)) for target in targets or UNKNOWN)


def _with_suffix(row: FileCall, targets: Values, call: Call) -> Values:
    """The paths that the library makes of those given."""
    given = [text_of(target) for target in targets if isinstance(target, (str, FilePath))]
    if row.has_format:
        if call.keywords.get("format", NONE) != NONE:
            return NOTHING
        given = [path.rstrip(".") for path in given if len(posixpath.splitext(path)[1]) < 2]
    return frozenset(path + row.suffix for path in given if not path.endswith(row.suffix))


def _path_argument(call: Call, position: int | None) -> Values:
    return call.get(position, *sorted(call.keywords.keys() & _PATH_KEYWORDS))


def _accesses(row: FileCall, call: Call) -> list[Access]:
    if row.mode_position is None and "mode" not in call.keywords:
        return [row.access]
    modes = call.get(row.mode_position, "mode", "mmap_mode", "filemode")
    found = {row.access if mode is None else _access_for(text_of(mode), row) for mode in modes}
    return sorted(found, key=lambda access: access.value) or [row.access]


def _access_for(mode: str, row: FileCall) -> Access:
    mode = mode.partition(":")[0]  # a tar file's compression follows the colon
    if mode.startswith(("w", "x", "bw", "tw")):
        return Access.WRITE
    if mode in ("c", "readonly", UNUSED) or set(mode) <= set("rbtU|*"):
        return Access.READ
    return row.appends if "a" in mode and patterns.is_known(mode) else Access.UPDATE


def touch(scope: Scope, targets: Values, access: Access) -> None:
    scope.program.checks += 1
    for target in targets:
        if isinstance(target, str):
            scope.program.files.touch(target, access)
        elif isinstance(target, Items):  # lines of data, or several paths
            known = frozenset(e for e in target.elements if isinstance(e, str | FilePath))
            touch(scope, known, access)
        elif isinstance(target, int) and target not in (0, 1, 2):
            scope.program.files.touch(DATA, access)
        elif not isinstance(target, Handle | int | None):
            scope.program.files.touch(text_of(target), access)


def note_pickled(scope: Scope, targets: Values) -> None:
    for target in targets:
        scope.program.files.note_pickled(_path_of(target))


def unpickle(scope: Scope, sources: Values, message: str) -> None:
    """Loading runs whatever the file says, so it is ordinary only for what the session saved."""
    program = scope.program
    program.checks += 1
    is_own = bool(sources) and all(program.files.is_own_pickle(_path_of(each)) for each in sources)
    if program.inspection.surroundings.has_grant or not is_own:
        scope.flag(Category.DESERIALISATION, message)


def _path_of(file: object) -> str:
    if isinstance(file, Handle):
        return file.path
    return DATA if isinstance(file, int) else text_of(file)


def check_unlisted(scope: Scope, name: str, call: Call, *, is_unfamiliar: bool = False) -> None:
    """A net under the tables: a call that sounds like file work, given what looks like a file."""
    for keyword in call.keywords.keys() & _TELLING_KEYWORDS.keys():
        touch(scope, file_like(call.keywords[keyword]), _TELLING_KEYWORDS[keyword])
    if access := _sounds_like(name) or (Access.READ if is_unfamiliar else None):
        for values in [*call.positional[:3], _path_argument(call, None)]:
            if found := file_like(values):
                touch(scope, found, access)


@lru_cache(maxsize=4096)
def _sounds_like(name: str) -> Access | None:
    if _SOUNDS_LIKE_A_WRITE.match(name):
        return Access.WRITE
    return Access.READ if _SOUNDS_LIKE_A_READ.match(name) else None


def file_like(values: Values) -> Values:
    return frozenset(
        value
        for given in values
        for value in (given.elements if isinstance(given, Items) else [given])
        if isinstance(value, FilePath)
        or (isinstance(value, str) and len(value) < 300 and _LOOKS_LIKE_A_FILE.fullmatch(value))
    )


def listing(
    scope: Scope, folders: Values, globs: Values = NOTHING, *, sees_hidden: bool = False
) -> list[str]:
    """With no glob it is a plain listing, from which code picks what it wants."""
    origins: dict[str, Glob | None] = {}
    for folder, text in combinations([texts_of(folders), globs or one("*")]):
        pattern = paths.joined(text_of(folder), patterns.from_glob(text_of(text)))
        origin = Glob(paths.joined(glob.escape(text_of(folder)), text_of(text)), sees_hidden)
        # Two globs may give one pattern, which then stands for neither.
        origins[pattern] = origin if globs and pattern not in origins else None
    for pattern, each in origins.items():
        scope.program.files.note_origin(pattern, each)
    found = list(origins)
    touch(scope, frozenset(found), Access.LOOK)
    return found


def walk(scope: Scope, call: Call) -> Values:
    tops = frozenset(map(text_of, call.get(0, "top") or UNKNOWN))
    below = frozenset(listing(scope, tops))
    scope.program.files.note_origin(NAME, None)
    names = collection(one(NAME))
    return collection(sequence([tops | below, names, names]))
