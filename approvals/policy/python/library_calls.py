"""Other functions that analysis knows: databases, settings, reflection, records and text."""

from approvals.policy import patterns
from approvals.policy.files import Access
from approvals.policy.findings import Category
from approvals.policy.patterns import OPAQUE
from approvals.policy.python import (
    calls,
    embedded,
    file_calls,
    functions,
    records,
    reflection,
    templates,
)
from approvals.policy.python.scopes import Handler, Scope
from approvals.policy.python.values import (
    NOTHING,
    UNKNOWN,
    Call,
    Class,
    Function,
    Handle,
    Instance,
    Named,
    Opened,
    Partial,
    Sealed,
    Values,
    one,
    text_of,
    texts_of,
)
from approvals.policy.wordlists import by_word

_SAFE_LOADERS = {Named(f"yaml.{name}") for name in ("SafeLoader", "CSafeLoader", "BaseLoader")}


def _chr(scope: Scope, call: Call) -> Values:
    return frozenset(chr(n) if isinstance(n, int) and 0 <= n < 128 else OPAQUE for n in call.get(0))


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


JUDGING: dict[str, Handler] = by_word(
    {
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
HANDLERS: dict[str, Handler] = by_word(
    {
        # These only look at what they are given.
        """builtins.{print,len,isinstance,issubclass,hasattr,callable,repr,id,dir,int,float,bool}
        builtins.{round,abs,any,all} pprint.pprint""": lambda scope, call: UNKNOWN,
        "builtins.str": lambda scope, call: (
            texts_of(call.get(0)) if call.get(0) != UNKNOWN else UNKNOWN
        ),
        "builtins.chr": _chr,
        "builtins.super": lambda scope, call: reflection.parent_of_self(scope),
        "functools.partial": lambda s, c: one(
            Partial(c.get(0), c.with_positional(c.positional[1:]))
        ),
        "contextlib.{closing,nullcontext} sqlalchemy.text": lambda scope, call: call.get(0),
        "dataclasses.field": lambda s, c: (
            c.get(None, "default") or calls.invoke(s, c.get(None, "default_factory"), Call())
        ),
        # Their `query` takes points, unlike a data frame's.
        "{scipy.spatial,sklearn.neighbors}.{KDTree,cKDTree,BallTree}": _stream,
        "io.{StringIO,BytesIO,TextIOWrapper,BufferedReader} mmap.mmap": _stream,
        "types.SimpleNamespace argparse.Namespace": lambda scope, call: one(
            Instance(Class(NOTHING, {}), dict(call.keywords))
        ),
        "collections.namedtuple": lambda scope, call: records.named_tuple(scope, call),
        "dataclasses.replace": lambda scope, call: records.replaced(scope, call),
        "argparse.ArgumentParser": lambda scope, call: one(Handle(Opened.PARSER)),
    }
)
