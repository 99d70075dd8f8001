"""Sends each call to whatever knows its effect. Any other call loses sight of its arguments."""

import re
import shlex
from dataclasses import replace

from approvals.policy.command_text import check_command_text, name_victims
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, OPAQUE, UNUSED
from approvals.policy.python import (
    attributes,
    containers,
    embedded,
    file_calls,
    functions,
    known_calls,
    lazy,
    name_tables,
    names,
    options,
    paths,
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
    Method,
    Named,
    Opened,
    Partial,
    Sealed,
    Table,
    Values,
    bounded,
    collection,
    combinations,
    join,
    one,
    order_of,
    text_of,
)

_MAX_COMMAND_WORDS = 8
_DECODERS = frozenset(name_tables.DECODERS.split())
# pandas calls the method that a string names: `df.agg("to_csv", ...)`.
_BY_NAME = frozenset({"agg", "aggregate", "apply", "transform"})
_WATCHED = frozenset(
    {*file_calls.BY_LAST_NAME, *paths.TELLING_METHODS, *_BY_NAME}
    | {"execute", "executemany", "executescript", "query", "eval", "to_sql", "from_formula"}
    | {"exec_driver_sql", "scalar", "scalars", "fit"}
    | {"pipe", "map", "submit", "system", "itertuples"}
    | {"rename", "replace", "write", "read", "load", "parse"}
)
WATCHED_METHODS = {name: one(Method(None, name)) for name in _WATCHED}
# As attributes that are never called, these are columns: `prices.open`, `url.query`.
_ALSO_DATA = frozenset(
    {"open", "query", "eval", "system", "save", "dump", "glob", "execute", "scalar"}
)
# A method taken from its class, whose first argument is then the receiver.
_UNBOUND = re.compile(
    r"(?:builtins\.(?:str|bytes)|pathlib\.\w*Path|pandas\.[\w.]*(?:DataFrame|Series)|numpy\.ndarray"
    r"|matplotlib\.\w+\.Figure|sqlite3\.(?:Connection|Cursor))\.(?!from|cwd$|home$)(\w+)"
)
_FORMULA_CALL = re.compile(r"statsmodels\.(api\.)?formula\..*|patsy\.\w*dmatri\w+|.*\.from_formula")
_SYMPY_PARSERS = re.compile(r"sympy\..*\b(sympify|parse_expr|S)")


def invoke(scope: Scope, callees: Values, call: Call) -> Values:
    if callees is UNKNOWN:
        return functions.escape_arguments(scope, call)
    scope.program.report.spend(len(callees) * (1 + len(call.positional) // 8))
    if len(callees) == 1:
        (callee,) = callees
        return bounded(_invoke(scope, callee, call)) or UNKNOWN
    return join([_invoke(scope, callee, call) for callee in callees]) or UNKNOWN


def needs_its_arguments(callee: Named | Method) -> bool:
    """Whether the call is harmless only for some arguments."""
    if isinstance(callee, Method):
        is_column = callee.receiver is None and callee.name in _ALSO_DATA
        return not is_column and not isinstance(callee.receiver, str | Items | Table)
    name = callee.name
    return (
        file_calls.is_file_call(name)
        or name in known_calls.SENSITIVE
        or bool(_UNBOUND.fullmatch(name) or _FORMULA_CALL.fullmatch(name))
        or bool(_SYMPY_PARSERS.fullmatch(name))
    )


def _invoke(scope: Scope, callee: object, call: Call) -> Values:
    if type(callee) is Method:
        if callee.receiver is None:
            return _call_untraced_method(scope, callee.name, call)
        return _call_method(scope, callee.receiver, callee.name, call)
    if type(callee) is Named:
        if not lazy.is_iterator(name := callee.name):
            return _call_named(scope, name, call)
        return lazy.follow(
            scope,
            lambda: _call_named(scope, name, call),
            call.everything(),
            call.consumer,
            looks_inside=name not in lazy.PASSING_ON,
        )
    if isinstance(callee, Function):
        return functions.run(scope, callee, call)
    if isinstance(callee, Class):
        return functions.instantiate(scope, callee, call)
    if isinstance(callee, Partial):
        first = callee.call
        merged = Call(
            first.positional + call.positional,
            first.keywords | call.keywords,
            first.starred | call.starred,
            first.double_starred | call.double_starred,
            call.consumer,
        )
        return invoke(scope, callee.function, merged)
    if isinstance(callee, Instance) and (method := attributes.member_of(scope, callee, "__call__")):
        return invoke(scope, method, call)
    functions.escape_arguments(scope, call)
    return one(UNUSED) if callee == UNUSED else UNKNOWN


def _call_named(scope: Scope, name: str, call: Call) -> Values:
    if handler := known_calls.HANDLERS.get(name):
        return handler(scope, call)
    if risk := names.risk_of(name, scope.program.inspection.extra_modules):
        scope.program.report.flag(risk.category, risk.sentence("Uses", name))
        _check_command(scope, name, call)
        return UNKNOWN
    if name in functions.TRANSPARENT:
        is_applied = bool(call.positional) and name != "functools.wraps"
        if is_applied and not all(isinstance(value, int | None) for value in call.positional[0]):
            return call.positional[0]
        return one(Named("functools.cache"))
    if unbound := _UNBOUND.fullmatch(name):
        receivers = call.get(0) or UNKNOWN
        if name.startswith("pathlib."):
            receivers = frozenset(FilePath(text_of(receiver)) for receiver in receivers)
        method = attributes.attribute(scope, receivers, unbound[1])
        return invoke(scope, method, call.with_positional(call.positional[1:]))
    if (result := file_calls.call_named(scope, name, call)) is not None:
        functions.escape_arguments(scope, call)
        return result
    _check_library_call(scope, name, call)
    if name.startswith("scipy.stats."):  # `probplot(x, plot=plt)` only draws with the module
        call = replace(call, keywords={k: v for k, v in call.keywords.items() if k != "plot"})
    functions.escape_arguments(scope, call)
    return one(OPAQUE) if name.rpartition(".")[2] in _DECODERS else UNKNOWN


def _check_command(scope: Scope, name: str, call: Call) -> None:
    if name not in names.LAUNCHERS:
        return
    scope.program.checks += 1
    for command in call.get(0, "args", "command", "cmd"):
        listed = order_of(one(command))
        words = listed or [one(command)]
        is_whole = len(words) <= _MAX_COMMAND_WORDS and "cwd" not in call.keywords
        for choice in combinations(words[:_MAX_COMMAND_WORDS]):
            texts = list(map(text_of, choice))
            exact = shlex.join(texts) if listed else texts[0]
            if not (is_whole and name_victims(scope.program.files, exact)):
                check_command_text(scope.program.report, " ".join(texts))


def _check_library_call(scope: Scope, name: str, call: Call) -> None:
    root = name.partition(".")[0]
    if root in names.STANDARD_LIBRARY:
        return
    if _FORMULA_CALL.fullmatch(name):
        embedded.check_expression(scope, call.get(0, "formula", "formula_like"), is_formula=True)
    elif _SYMPY_PARSERS.fullmatch(name):
        embedded.check_expression(scope, call.get(0))
    elif root == "sympy":  # nearly every function there parses a string that it is given
        given = (v for values in call.positional for v in values if isinstance(v, str))
        embedded.check_expression(scope, frozenset(v for v in given if "(" in v or OPAQUE in v))
    elif root in ("matplotlib", "seaborn"):
        embedded.check_settings(scope, call)
    elif root == "reportlab":
        embedded.check_markup(scope, call)
    if root == "statsmodels" and name.endswith(("Results.load", "ResultsWrapper.load")):
        message = "Loads a saved model, which can run code hidden in the file."
        scope.program.report.flag(Category.DESERIALISATION, message)
    last = name.rpartition(".")[2]
    file_calls.check_unlisted(scope, last, call, is_unfamiliar=root not in names.LIBRARIES)


def _call_method(scope: Scope, receiver: object, name: str, call: Call) -> Values:
    if isinstance(receiver, str):
        result = text.call_method(scope, receiver, name, call)
        if not result:
            functions.escape_arguments(scope, call)
        return result or (one(UNUSED) if UNUSED in receiver else UNKNOWN)
    if isinstance(receiver, FilePath):
        return paths.call_method(scope, receiver.text, name, call)
    if isinstance(receiver, Items):
        return containers.call_list_method(scope, receiver, name, call)
    if isinstance(receiver, Table):
        return containers.call_dict_method(scope, receiver, name, call)
    if isinstance(receiver, Handle):
        return _call_handle_method(scope, receiver, name, call)
    if isinstance(receiver, Sealed) and name == "from_string":
        return templates.make_template(scope, call)
    return _call_untraced_method(scope, name, call)


def _call_handle_method(scope: Scope, handle: Handle, name: str, call: Call) -> Values:
    result = NOTHING
    if handle.kind is Opened.PARSER:
        return options.call_parser_method(scope, name, call)
    if handle.kind in (Opened.ZIP, Opened.TAR):
        result = file_calls.call_archive_method(scope, handle, name, call)
    elif handle.kind is Opened.DATABASE:
        if name.startswith(("exec", "scalar")):
            embedded.check_query(scope, call.get(0), one(handle))
        elif name == "backup":
            embedded.check_query(scope, one("create database"), call.get(0, "target"))
        result = one(handle) if name in ("cursor", "execute", "connect", "begin") else NOTHING
    elif name in ("read", "readline"):
        result = one(OPAQUE)
    functions.escape_arguments(scope, call)
    return result or UNKNOWN


def _call_untraced_method(scope: Scope, name: str, call: Call) -> Values:
    """The receiver is unknown, so the method's name has to say what it does."""
    first = call.get(0)
    if name in file_calls.BY_LAST_NAME:
        functions.escape_arguments(scope, call)
        return file_calls.apply(scope, file_calls.BY_LAST_NAME[name], call)
    if name in paths.TELLING_METHODS or _is_path_move(name, call):
        return paths.call_method(scope, DATA, name, call)
    if name in ("pipe", "submit", "map") and (result := _call_through(scope, name, call)):
        return result
    if name == "itertuples":  # each row holds nothing but data, so any field may be looked up
        return collection(one(Instance(Class(NOTHING, {}))))
    if name == "system":
        scope.program.report.flag(Category.PROCESS, "Calls `system`, which starts other programs.")
    elif name in _BY_NAME:
        scope.program.has_styled_tables |= "style" in first
        for method in (first & _WATCHED) - _BY_NAME:
            _call_untraced_method(scope, text_of(method), Call([], call.keywords, UNKNOWN))
    elif name in ("write", "read", "load", "parse") and len(call.positional) == 1:
        file_calls.check_unlisted(scope, name, call)
    else:
        embedded.check_method(scope, name, call)
    return functions.escape_arguments(scope, call)


def _is_path_move(name: str, call: Call) -> bool:
    """`str.replace` takes two arguments, and a series is not usually renamed to `a.csv`."""
    if name not in ("rename", "replace") or len(call.positional) != 1 or call.keywords:
        return False
    return bool(file_calls.file_like(call.positional[0]))


def _call_through(scope: Scope, name: str, call: Call) -> Values:
    """`df.pipe(save, path)`, `pool.submit(load, path)` and `pool.map(load, paths)`."""
    if not call.positional or (name == "map" and len(call.positional) < 2):
        return NOTHING
    function, *rest = call.positional

    def read() -> Values:
        if name == "map":
            return known_calls.HANDLERS["builtins.map"](scope, call)
        given = call.with_positional([UNKNOWN, *rest] if name == "pipe" else rest)
        functions.escape(scope, invoke(scope, function, given))
        return UNKNOWN

    # A pool works in its own time, so the call may happen at any later line.
    return read() if name == "pipe" else lazy.follow(scope, read, call.everything(), None)
