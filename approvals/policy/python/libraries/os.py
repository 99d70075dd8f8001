"""`os`, `shutil`, `glob` and the other modules that list, copy, move and delete files."""

import posixpath
from collections.abc import Callable
from functools import partial

from approvals.policy import patterns
from approvals.policy.common.files import Access
from approvals.policy.common.harms import Deed
from approvals.policy.common.wordlists import by_word
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, NAME
from approvals.policy.python.engine import embedded, file_calls, registry, text
from approvals.policy.python.engine.registry import FileCall
from approvals.policy.python.model import paths
from approvals.policy.python.model.kinds import FilePath, Handle, Items
from approvals.policy.python.model.scopes import CURRENT_FOLDER, Scope
from approvals.policy.python.model.sets import collection, join, sequence
from approvals.policy.python.model.texts import combinations, text_of
from approvals.policy.python.model.values import UNKNOWN, Call, Values, one
from sandbox.bootstrap import WORKSPACE

registry.ORDINARY.add(
    """glob filecmp os.path
    os.{listdir,scandir,walk,getcwd,chdir,makedirs,mkdir,stat,lstat,access,fspath,cpu_count,name}
    os.{sep,linesep,curdir,pardir,extsep,pathsep,devnull,PathLike,DirEntry,urandom,getpid,error}
    os.{R_OK,W_OK,X_OK,F_OK,SEEK_*,close,fdopen,fsync,fsencode,fsdecode,get_terminal_size,strerror,times}
    shutil.{copy,copy2,copyfile,copytree,copyfileobj,make_archive,disk_usage,get_terminal_size}
    tempfile.{TemporaryFile,NamedTemporaryFile,SpooledTemporaryFile,TemporaryDirectory}
    tempfile.{gettempdir,mkdtemp,mkstemp,mktemp}
    fileinput.{input,FileInput,filename,lineno,filelineno,isfirstline}"""
)
registry.CLOSED.add("glob.{glob0,glob1}")
registry.PROCESS.names.add(
    """posix
    os.{system,popen,exec*,spawn*,posix_spawn*,fork*,kill*,startfile,abort,nice,setsid,wait*}
    os.{setuid,setgid,setpgid,chroot}"""
)
registry.ENVIRONMENT.names.add(
    "os.{environ*,getenv*,putenv,unsetenv,path.expandvars,get_exec_path} posix.environ"
)
registry.MACHINE.names.add("os.{getlogin,uname,getuid,geteuid,getgid,getgroups}")
registry.DELETION.names.add("os.ftruncate send2trash")
registry.PERMISSIONS.names.add("os.fchmod")
registry.OUTSIDE.names.add("os.{symlink,link,readlink}")
registry.OUTSIDE.names.add("tempfile.{gettempdirb,tempdir}")
registry.OUTSIDE.names.add("shutil.unpack_archive")
registry.PROCESS.attributes.add("popen execv execvp spawnlp posix_spawn")
registry.ENVIRONMENT.attributes.add("environ environb getenv expandvars")
registry.DELETION.attributes.add("rmtree removedirs")
registry.MAY_CALL_PIP.add("os.system")
registry.COLUMNS.add("system")
registry.IMPLIED.update(os="os", shutil="shutil", posixpath="os.path", genericpath="os.path")
registry.REEXPORTED.add("posixpath genericpath", "os.path")
registry.CONSTANTS.add("os.{,path.}sep", "/")
registry.CONSTANTS.add("os.{,path.}pardir", "..")
registry.CONSTANTS.add("os.{,path.}{curdir,extsep}", ".")
registry.CONSTANTS.update({"os.linesep": "\n", "os.devnull": "/dev/null"})
registry.FILE_CALLS.reads("filecmp.cmp")
registry.FILE_CALLS.opens("os.fdopen")
registry.FILE_CALLS.add(
    """os.{stat,lstat,access,mkdir,makedirs} shutil.disk_usage
    os.path.{exists,lexists,isfile,isdir,islink,getsize,getmtime,getctime,getatime}""",
    FileCall(Access.LOOK),
)
registry.CHECKED_CALLS.add("os.walk", file_calls.walk)

_DEEDS = by_word(
    {
        "os.{remove,unlink,rmdir,removedirs} shutil.rmtree": Deed.DELETE,
        "os.{rename,renames,replace} shutil.move": Deed.MOVE,
        "os.truncate": Deed.TRUNCATE,
        "os.chmod shutil.{copymode,copystat}": Deed.SET_PERMISSIONS,
        "os.{chown,lchown,utime} shutil.chown": Deed.SET_DETAILS,
    }
)
_PURE_FUNCTIONS: dict[str, Callable[..., str]] = {
    "os.path.join": paths.joined,
    "os.path.{abspath,realpath}": paths.absolute,
    "os.path.relpath": paths.relative,
    "os.path.dirname": paths.parent,
    "os.path.basename": paths.basename,
    "os.path.{normpath,expanduser} os.{fspath,fsdecode,fsencode} glob.escape": str,
    "os.getcwd": lambda: WORKSPACE,
    "tempfile.gettempdir": lambda: "/tmp",
}
_TEMPORARY = ("/tmp", "tmp", "")
# What each gives, and the position of its `dir`.
_TEMPORARIES: dict[str, tuple[Callable[[str], Values], int]] = {
    "{,Named}TemporaryFile": (lambda path: one(Handle(path=path)), 6),
    "SpooledTemporaryFile": (lambda path: one(Handle(path=path)), 7),
    "TemporaryDirectory": (lambda path: one(FilePath(path)), 2),
    "{mkdtemp,mktemp}": (one, 2),
    "mkstemp": (lambda path: sequence([one(Handle(path=path)), one(path)]), 2),
}
_ARCHIVES = {"tar": ".tar", "gztar": ".tar.gz", "bztar": ".tar.bz2", "xztar": ".tar.xz"}


def _judge(name: str, scope: Scope, call: Call) -> Values:
    program, deed = scope.program, _DEEDS[name]
    program.checks += 1
    first, second = _paths(call, 0, "path", "src", "name", "old"), _paths(call, 1, "dst", "new")
    if deed is Deed.MOVE:
        program.files.move(first, second)
    else:
        targets = second if name.startswith("shutil.copy") else first
        program.files.destroy(targets, deed, whole_folder=name == "shutil.rmtree")
    return UNKNOWN


def _paths(call: Call, position: int, *keywords: str) -> list[str]:
    # With a descriptor, a path is relative to a folder that is not followed.
    if any(keyword.endswith("dir_fd") for keyword in call.keywords):
        return [DATA]
    return [text_of(value) for value in call.get(position, *keywords)]


@registry.METHODS.on("system")
def _system(scope: Scope, call: Call) -> None:
    scope.flag(Category.PROCESS, "Calls `system`, which starts other programs.")


def _split(function: Callable[[str], tuple[str, str]], scope: Scope, call: Call) -> Values:
    halves = [function(text_of(path)) for path in call.get(0) or UNKNOWN]
    return sequence([frozenset(side) for side in zip(*halves, strict=True)])


def _list_folder(scope: Scope, call: Call) -> list[str]:
    return file_calls.listing(scope, call.get(0, "path") - {None} or one("."))


@registry.CHECKED_CALLS.on("os.listdir")
def _listdir(scope: Scope, call: Call) -> Values:
    _list_folder(scope, call)
    scope.program.files.note_origin(NAME, None)
    return collection(one(NAME))


@registry.CHECKED_CALLS.on("os.scandir")
def _scandir(scope: Scope, call: Call) -> Values:
    return one(Items(frozenset(map(FilePath, _list_folder(scope, call))), is_listing=True))


@registry.CHECKED_CALLS.on("fileinput.{input,FileInput}")
def _read_lines(scope: Scope, call: Call) -> None:
    """`fileinput`, which can also rewrite each file that it reads."""
    given = call.get(0, "files") or UNKNOWN
    files = join(v.elements if isinstance(v, Items) else one(v) for v in given)
    is_reading = call.get(1, "inplace") <= {False}
    file_calls.touch(scope, files, Access.READ if is_reading else Access.UPDATE)


@registry.CHECKED_CALLS.on("glob.{glob,iglob}")
def _glob(scope: Scope, call: Call) -> Values:
    globs = call.get(0, "pathname")
    file_calls.listing(scope, call.get(None, "root_dir") or one(""), globs)
    return collection(frozenset(patterns.from_glob(text_of(pattern)) for pattern in globs))


@registry.CHECKED_CALLS.on("os.chdir")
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
    scope.escape_arguments(call)
    return call.get(1, "dst")


@registry.CHECKED_CALLS.on("shutil.make_archive")
def _make_archive(scope: Scope, call: Call) -> Values:
    choices = combinations([call.get(0, "base_name"), call.get(1, "format") or UNKNOWN])
    archives = frozenset(text_of(n) + _ARCHIVES.get(text_of(f), ".zip") for n, f in choices)
    file_calls.touch(scope, call.get(2, "root_dir") | call.get(3, "base_dir"), Access.LOOK)
    folders = [call.get(2, "root_dir") - {None}, call.get(3, "base_dir") - {None}]
    for root, base in combinations([each or one(".") for each in folders]):
        scope.program.files.check_folder(paths.joined(text_of(root), text_of(base)))
    file_calls.touch(scope, archives, Access.WRITE)
    return archives


def _temporary(result: Callable[[str], Values], at: int, scope: Scope, call: Call) -> Values:
    """`at` is the position of `dir`, which `suffix` and `prefix` come just before."""
    parts = [call.get(at, "dir"), call.get(at - 1, "prefix"), call.get(at - 2, "suffix")]
    given = [each - {None} or one(usual) for each, usual in zip(parts, _TEMPORARY, strict=True)]
    made = frozenset(
        paths.joined(text_of(folder), f"{text_of(prefix)}_{DATA}_{text_of(suffix)}")
        for folder, prefix, suffix in combinations(given)
    )
    file_calls.touch(scope, made, Access.WRITE)
    return join(map(result, made))


registry.CHECKED_CALLS.add("shutil.{copy,copy2,copyfile}", _copy)
registry.CHECKED_CALLS.add("shutil.copytree", partial(_copy, whole_folder=True))
registry.CALLS.add("os.path.splitext", partial(_split, posixpath.splitext))
registry.CALLS.add(
    "os.path.split", partial(_split, lambda p: (paths.parent(p), posixpath.basename(p)))
)
for name, (result, at) in _TEMPORARIES.items():
    registry.CALLS.add(f"tempfile.{name}", partial(_temporary, result, at))
for name in ("os.system", "os.popen"):
    registry.CHECKED_CALLS.add(name, partial(embedded.run_command, name))
for name in _DEEDS:
    registry.JUDGED_BY_ARGUMENTS.add(name)
    registry.CHECKED_CALLS.add(name, partial(_judge, name))
for name, function in _PURE_FUNCTIONS.items():
    registry.CALLS.add(name, partial(text.fold_path, function))
