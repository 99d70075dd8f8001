"""Functions whose result or effect analysis works out, by name."""

import posixpath
from collections.abc import Callable
from functools import partial

from approvals.policy import patterns
from approvals.policy.files import Access
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, NAME, OPAQUE
from approvals.policy.python import (
    calls,
    containers,
    embedded,
    file_calls,
    functions,
    paths,
    records,
    reflection,
    templates,
    text,
)
from approvals.policy.python.scopes import Scope
from approvals.policy.python.values import (
    NOTHING,
    UNKNOWN,
    Call,
    Class,
    FilePath,
    Function,
    Handle,
    Instance,
    Items,
    Named,
    Opened,
    Partial,
    Sealed,
    Table,
    Values,
    collection,
    combinations,
    elements_of,
    join,
    one,
    order_of,
    sequence,
    text_of,
    texts_of,
)
from approvals.policy.python.watching import CURRENT_FOLDER
from approvals.policy.wordlists import by_word
from sandbox.bootstrap import WORKSPACE

Handler = Callable[[Scope, Call], Values]

_MAX_FOLDED_RANGE = 12
_ARCHIVES: dict[object, str] = {
    "tar": ".tar",
    "gztar": ".tar.gz",
    "bztar": ".tar.bz2",
    "xztar": ".tar.xz",
}
_SAFE_LOADERS = {Named(f"yaml.{name}") for name in ("SafeLoader", "CSafeLoader", "BaseLoader")}


def _same_elements(scope: Scope, call: Call) -> Values:
    elements = elements_of(call.get(0, "iterable")) if call.get(0, "iterable") else NOTHING
    text.apply_key(scope, call, elements)
    return collection(elements)


def _same_order(scope: Scope, call: Call, step: int = 1) -> Values:
    order = order_of(call.get(0))
    if order is None or len(order) > patterns.MAX_ALTERNATIVES:
        return _same_elements(scope, call)
    return sequence(order[::step])


def _one_element(scope: Scope, call: Call) -> Values:
    elements = join([elements_of(call.get(0)), *call.positional[1:], call.get(None, "default")])
    text.apply_key(scope, call, elements)
    return elements


def _extreme(scope: Scope, call: Call) -> Values:
    """`min` and `max` pick from their arguments, or from the elements of the only one."""
    if len(call.positional) < 2 and not call.starred:
        return _one_element(scope, call)
    choices = join([*call.positional, call.starred])
    text.apply_key(scope, call, choices)
    return choices if len(call.positional) > 1 else choices | _one_element(scope, call)


def _zip(scope: Scope, call: Call) -> Values:
    columns = [elements_of(values) for values in call.positional]
    if call.starred:
        return collection(collection(join([*columns, elements_of(call.starred)])))
    return collection(sequence(columns))


def _map(scope: Scope, call: Call) -> Values:
    columns = [elements_of(values) for values in call.positional[1:]]
    return collection(calls.invoke(scope, call.get(0), Call(columns, starred=call.starred)))


def _filter(scope: Scope, call: Call) -> Values:
    _map(scope, call)
    return collection(elements_of(call.get(1)))


def _range(scope: Scope, call: Call) -> Values:
    ends = [end for values in call.positional for end in values]
    numbers = [end for end in ends if isinstance(end, int)]
    if len(numbers) == len(ends) == len(call.positional) and len(numbers) in (1, 2):
        first = range(*numbers)[: _MAX_FOLDED_RANGE + 1]
        if len(first) <= _MAX_FOLDED_RANGE:
            return collection(frozenset(first))
    return UNKNOWN


def _chr(scope: Scope, call: Call) -> Values:
    return frozenset(chr(n) if isinstance(n, int) and 0 <= n < 128 else OPAQUE for n in call.get(0))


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
    return paths.listing(scope, call.get(0, "path") - {None} or one("."), one("*"))


def _listdir(scope: Scope, call: Call) -> Values:
    _list_folder(scope, call)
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
    file_calls.touch(scope, archives, Access.WRITE)
    return archives


def _temporary(result: object, scope: Scope, call: Call) -> Values:
    """A file or folder that removes itself is as good as one in the workspace."""
    file_calls.touch(scope, call.get(None, "dir"), Access.LOOK)
    if not call.get(None, "dir") and not call.get(None, "delete") <= {True}:
        message = "Leaves a temporary file outside the workspace."
        scope.program.report.flag(Category.OUTSIDE_WORKSPACE, message)
    return one(result)


def _stream(scope: Scope, call: Call) -> Values:
    return one(Handle())


def _log_to_file(scope: Scope, call: Call) -> Values:
    file_calls.touch(scope, call.get(None, "filename"), Access.APPEND)
    return functions.escape_arguments(scope, call)


def _load_yaml(scope: Scope, call: Call) -> Values:
    loaders = call.get(1, "Loader")
    if not loaders or not loaders <= _SAFE_LOADERS:
        message = "Loads YAML without the safe loader, which can run code hidden in it."
        scope.program.report.flag(Category.DESERIALISATION, message)
    return UNKNOWN


def _read_sql(scope: Scope, call: Call) -> Values:
    embedded.check_query(scope, call.get(0, "sql"), call.get(1, "con") or UNKNOWN)
    return functions.escape_arguments(scope, call)


def _read_table(scope: Scope, call: Call) -> Values:
    embedded.check_query(scope, one("select"), call.get(1, "con"))
    return UNKNOWN


def _eval(scope: Scope, call: Call) -> Values:
    embedded.check_expression(scope, call.get(0, "expr"))
    return functions.escape_arguments(scope, call)


def _time(scope: Scope, call: Call) -> Values:
    code = call.get(0, "stmt") | call.get(1, "setup")
    if not all(isinstance(value, Function | Partial | Named) for value in code):
        scope.program.report.flag(Category.DYNAMIC_CODE, "Has `timeit` run text as code.")
    return functions.escape_arguments(scope, call)


def _use_backend(scope: Scope, call: Call) -> Values:
    embedded.check_setting(scope, one("backend"), call.get(0, "backend"))
    return UNKNOWN


def _find_module(scope: Scope, call: Call) -> Values:
    scope.program.checks += 1
    if not all(text_of(name).isidentifier() for name in call.get(0, "name") - {patterns.UNUSED}):
        message = "Looks for a module inside a package, which imports that package."
        scope.program.report.flag(Category.DYNAMIC_CODE, message)
    return one(Sealed("a module's spec"))


def _home(scope: Scope, call: Call) -> Values:
    file_calls.touch(scope, one("~"), Access.LOOK)
    return one(FilePath("~"))


# These judge their arguments, so they are flagged when handed to code that is not followed.
_JUDGING: dict[str, Handler] = by_word(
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
        "sqlite3.{connect,Connection,dbapi2.connect}": lambda s, c: file_calls.connect(s, c),
        "sqlalchemy.create_engine": lambda scope, call: file_calls.create_engine(scope, call),
        "jinja2.Template": lambda scope, call: templates.make_template(scope, call),
        "jinja2.Environment": lambda scope, call: templates.make_environment(scope, call),
        "importlib.util.find_spec": _find_module,
        "logging.basicConfig": _log_to_file,
        "yaml.{load,load_all}": _load_yaml,
        "pandas.{read_sql,read_sql_query}": _read_sql,
        "pandas.read_sql_table": _read_table,
        "pandas.eval": _eval,
        "timeit.{timeit,repeat}": _time,
        "matplotlib.{use,pyplot.switch_backend}": _use_backend,
        "pathlib.{Path,PosixPath}.home": _home,
        "builtins.getattr": lambda scope, call: reflection.get_attribute(scope, call),
        "builtins.{setattr,delattr}": lambda scope, call: reflection.set_attribute(scope, call),
        "builtins.vars": lambda scope, call: reflection.variables(scope, call),
        "operator.attrgetter": lambda scope, call: reflection.attribute_getter(scope, call),
        "operator.methodcaller": lambda scope, call: reflection.method_caller(scope, call),
        "argparse.FileType": lambda scope, call: one(
            Partial(
                one(Named("builtins.open")),
                Call(keywords={"mode": call.get(0, "mode") or one("r")}),
            )
        ),
    }
)
SENSITIVE = frozenset(_JUDGING)
HANDLERS: dict[str, Handler] = by_word(
    {
        # These only look at what they are given.
        """builtins.{print,len,isinstance,issubclass,hasattr,callable,repr,id,dir,int,float,bool}
        builtins.{round,abs,any,all} pprint.pprint""": lambda scope, call: UNKNOWN,
        "builtins.str": lambda scope, call: (
            texts_of(call.get(0)) if call.get(0) != UNKNOWN else UNKNOWN
        ),
        "builtins.chr": _chr,
        "builtins.range": _range,
        "builtins.super": lambda scope, call: reflection.parent_of_self(scope),
        "builtins.dict collections.OrderedDict": lambda s, c: containers.fill(s, Table(), c),
        "builtins.{list,tuple}": _same_order,
        "builtins.reversed": partial(_same_order, step=-1),
        """builtins.{sorted,set,frozenset} collections.deque itertools.{islice,cycle}
        random.sample fnmatch.filter tqdm.{tqdm,auto.tqdm}""": _same_elements,
        "builtins.iter": lambda s, c: (
            _same_elements(s, c) if len(c.positional) == 1 else functions.escape_arguments(s, c)
        ),
        "builtins.next random.choice": _one_element,
        "builtins.{min,max}": _extreme,
        "builtins.zip itertools.zip_longest": _zip,
        "itertools.product": lambda s, c: (
            _zip(s, c) if not c.keywords else functions.escape_arguments(s, c)
        ),
        "builtins.enumerate": lambda s, c: collection(sequence([UNKNOWN, elements_of(c.get(0))])),
        "builtins.map": _map,
        "builtins.filter": _filter,
        "itertools.chain": lambda s, c: collection(
            join(map(elements_of, filter(None, c.everything())))
        ),
        "functools.partial": lambda s, c: one(
            Partial(c.get(0), c.with_positional(c.positional[1:]))
        ),
        "contextlib.{closing,nullcontext} sqlalchemy.text": lambda scope, call: call.get(0),
        "dataclasses.field": lambda s, c: (
            c.get(None, "default") or calls.invoke(s, c.get(None, "default_factory"), Call())
        ),
        "pathlib.{Path,PurePath,PosixPath,PurePosixPath}": _path,
        "pathlib.{Path,PosixPath}.cwd": lambda scope, call: one(FilePath(WORKSPACE)),
        "os.path.splitext": partial(_split, posixpath.splitext),
        "os.path.split": partial(_split, lambda p: (paths.parent(p), posixpath.basename(p))),
        # Their `query` takes points, unlike a data frame's.
        "{scipy.spatial,sklearn.neighbors}.{KDTree,cKDTree,BallTree}": _stream,
        "io.{StringIO,BytesIO,TextIOWrapper,BufferedReader}": _stream,
        "tempfile.{TemporaryFile,NamedTemporaryFile,SpooledTemporaryFile}": partial(
            _temporary, Handle(path=f"temporary-{DATA}")
        ),
        "tempfile.TemporaryDirectory": partial(_temporary, FilePath(f"temporary-{DATA}")),
        "types.SimpleNamespace argparse.Namespace": lambda scope, call: one(
            Instance(Class(NOTHING, {}), dict(call.keywords))
        ),
        "collections.namedtuple": lambda scope, call: records.named_tuple(scope, call),
        "dataclasses.replace": lambda scope, call: records.replaced(scope, call),
        "argparse.ArgumentParser": lambda scope, call: one(Handle(Opened.PARSER)),
    }
)
HANDLERS |= _JUDGING
HANDLERS |= {name: partial(_fold_path, fold) for name, fold in paths.PURE_FUNCTIONS.items()}
