"""Reads a block that has `!` or `%` lines. At its top level, each statement runs once, in order."""

import ast
import posixpath
import re
from collections.abc import Callable, Iterable
from typing import Any, cast

from approvals.policy.cells.escapes import Setting
from approvals.policy.common.inspection import Inspection
from approvals.policy.common.places import normalise
from approvals.policy.common.report import Report
from approvals.policy.findings import Category
from approvals.policy.patterns import is_known, quote
from approvals.policy.python.engine.parsing import parse
from approvals.policy.python.model.kinds import FilePath, Named
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.values import one
from sandbox.magics import NOTEBOOK, Translation, translate
from sandbox.supervisor.hooks.notebook import RUN_THEIR_BODY

_SCRIPT = re.compile(r"\w[\w./-]*\.py")
_PATH = one(Named("pathlib.Path"))


def translation_of(inspection: Inspection, code: str) -> Translation:
    if (at := code.find(NOTEBOOK)) >= 0:
        # The page tells the reviewer what each escape does, and this could change that.
        inspection.report.line = code.count("\n", 0, at) + 1
        message = f"Uses {quote(NOTEBOOK)}, which runs the `!` and `%` lines."
        inspection.report.flag(Category.DYNAMIC_CODE, message)
    return translate(code)


def read_statements(
    scope: Scope,
    body: Iterable[ast.stmt],
    read: Callable[[ast.stmt], None],
    save: Callable[[str, str], str | None],
) -> None:
    """`save` is told of each script whose whole text is known, so that running it can be judged."""
    report, files, written = scope.program.report, scope.program.files, []
    for statement in body:
        match _escape_in(statement):
            case ["cell_magic", name, "", code] if name in RUN_THEIR_BODY:
                report.spend(statement.lineno)
                tree = parse(report, "\n" * (statement.lineno - 1) + code)
                if name == "timeit" and scope.program.state(Setting).is_kernel:
                    tree.body = [_as_ipython_times(report, tree.body, statement)]
                # `%timeit` binds no name, so each keeps what it had too.
                scope.open_branch()
                for each in tree.body:
                    read(each)
                scope.close_branch()
            case ["write_file", path, "w", code] if _SCRIPT.fullmatch(path := normalise(path)):
                read(statement)
                if files.folders == {"."}:
                    save(path, code)
            case _:
                script = _script_written_by(scope, statement)
                read(statement)
                if script and files.folders == {"."}:
                    report.line = statement.lineno
                    written.append(save(*script))
    # A later block cannot count on them, because this one may have left early.
    for path in filter(None, written):
        files.distrust(path)


def _as_ipython_times(report: Report, body: list[ast.stmt], place: ast.stmt) -> ast.stmt:
    """It runs many times, and in a function, so what it calls does not see what it assigns."""
    loop: Any = parse(report, "while 1:\n def _(): pass\n _()").body[0]
    for node in ast.walk(loop):
        ast.copy_location(node, place)
    function, call = loop.body
    function.name = call.value.func.id = "%timeit"  # no code can spell it
    function.body = body or function.body
    return cast(ast.stmt, loop)


def _escape_in(statement: ast.stmt) -> list[str]:
    """The method, and its arguments."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), method), given)) if name == NOTEBOOK:
            return [method, *(str(each.value) for each in given if isinstance(each, ast.Constant))]
    return []


def _script_written_by(scope: Scope, statement: ast.stmt) -> tuple[str, str] | None:
    """The statement must do nothing else, and no file that is still open may change the script."""
    match statement:
        case ast.With(
            [ast.withitem(opening, ast.Name(file))],
            [ast.Expr(ast.Call(ast.Attribute(ast.Name(same), "write"), [text], []))],
        ) if same == file != getattr(text, "id", None):
            path = _opened_to_write(scope, opening)
        case ast.Expr(ast.Call(ast.Attribute(opening, "write"), [text], [])):
            path = _opened_to_write(scope, opening)
        case ast.Expr(ast.Call(ast.Attribute(target, "write_text"), [text], options)):
            path = _text_of(scope, target) if _are_plain(options) else None
        case _:
            return None
    code, files = _text_of(scope, text), scope.program.files
    if not path or code is None or not _SCRIPT.fullmatch(path := posixpath.normpath(path)):
        return None
    return None if files.may_have_written(path) else (path, code)


def _opened_to_write(scope: Scope, call: ast.expr) -> str | None:
    match call:
        case ast.Call(ast.Name("open"), [path, ast.Constant("w")], options) if _are_plain(options):
            is_builtin = scope.lookup("open") is None and not scope.program.starred
            return _text_of(scope, path) if is_builtin else None
    return None


def _are_plain(options: list[ast.keyword]) -> bool:
    given = [(each.arg, getattr(each.value, "value", None)) for each in options]
    return given in ([], [("encoding", "utf-8")], [("encoding", "utf8")])


def _text_of(scope: Scope, node: ast.expr) -> str | None:
    values: list[object] = []
    match node:
        case ast.Constant(value):
            values = [value]
        case ast.Name(name):
            values = list(scope.lookup(name) or ())
        case ast.Call(ast.Name(name), [ast.Constant(value)], []) if scope.lookup(name) == _PATH:
            values = [value]
    match values:
        case [FilePath(text)] | [str(text)] if is_known(text):
            return text
    return None
