"""Code that hides in arguments: pandas expressions, formulas, SQL and plotting settings."""

import ast
import re

from approvals.policy import patterns
from approvals.policy.files import Access
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, OPAQUE, UNUSED
from approvals.policy.python import expressions, file_calls
from approvals.policy.python.parsing import parse_expression
from approvals.policy.python.scopes import Scope
from approvals.policy.python.values import (
    UNKNOWN,
    Call,
    Handle,
    Opened,
    Table,
    Values,
    one,
    text_of,
)
from approvals.policy.sql import MEMORY, check_sql

# A quoted column name, a string, or the `@` that marks one of the program's own variables.
_QUERY_SYNTAX = re.compile(r"""`[^`]*`|("[^"\\]*"|'[^'\\]*')|@(?=\w)""")
_VARIABLE = "_at_"
_HOLE = "_data"
# Not always valid Python once its holes are filled, but it has no way to call anything.
_CALL_FREE = re.compile(r"[^(@\[]*")
_ACTIVE_MARKUP = re.compile(rf"<\s*\w+\s+\w+\s*=|{OPAQUE}")


def check_method(scope: Scope, name: str, call: Call) -> None:
    if name in ("query", "eval"):
        check_expression(scope, call.get(0, "expr"))
    elif name.startswith(("exec", "scalar")):
        check_query(scope, call.get(0), UNKNOWN)
    elif name == "to_sql":
        tables = (re.sub(rf"[^\w{DATA}]", "", text_of(table)) for table in call.get(0, "name"))
        check_query(scope, frozenset(f"create table {t}" for t in tables), call.get(1, "con"))
    elif name == "from_formula":
        check_expression(scope, call.get(0, "formula"), is_formula=True)
    elif name == "fit" and "formula" in call.keywords:
        check_expression(scope, call.keywords["formula"], is_formula=True)


def check_markup(scope: Scope, call: Call) -> None:
    """ReportLab's paragraphs can load pictures from anywhere, and evaluate their attributes."""
    if any(_ACTIVE_MARKUP.search(text_of(text)) for text in call.get(0, "text")):
        scope.program.report.flag(Category.UNRECOGNISED, "Has markup that may load or run things.")


def check_expression(scope: Scope, sources: Values, *, is_formula: bool = False) -> None:
    """`query`, `eval` and model formulas run their text as Python, more or less."""
    report = scope.program.report
    scope.program.checks += 1
    for source in sources:
        pattern = text_of(source)
        if UNUSED in pattern or isinstance(source, int | None):
            continue
        report.spend(10 + len(pattern) // 4)
        readable = OPAQUE not in pattern and pattern.strip(f"{DATA} \n()")
        tree = parse_expression(_as_python(pattern, is_formula)) if readable else None
        if readable and tree is None and _CALL_FREE.fullmatch(pattern):
            continue
        if tree is None or not _is_spelt_out(tree):
            report.flag(Category.DYNAMIC_CODE, "Evaluates text that is only known at run time.")
        else:
            _evaluate(scope, tree)


def _is_spelt_out(tree: ast.Module) -> bool:
    """Data may fill in a name or a value, but not a whole condition."""
    clauses = (c for node in ast.walk(tree) if isinstance(node, ast.BoolOp) for c in node.values)
    if any(isinstance(clause, ast.Name) and clause.id == _HOLE for clause in clauses):
        return False
    return all(isinstance(statement, ast.Expr | ast.Assign) for statement in tree.body)


def _as_python(pattern: str, is_formula: bool) -> str:
    text = _QUERY_SYNTAX.sub(lambda m: m[1] or (_VARIABLE if m[0] == "@" else "_column"), pattern)
    if is_formula:
        text = re.sub(r"""("[^"\\]*"|'[^'\\]*')|[~:\n]""", lambda m: m[1] or "+", text)
    return "\n".join(line.strip() for line in patterns.fill(text, _HOLE).split("\n"))


def _evaluate(scope: Scope, tree: ast.Module) -> None:
    inner = scope.child()
    used = {id(n.func) for n in ast.walk(tree) if isinstance(n, ast.Call)}
    line = scope.program.report.line
    for node in ast.walk(tree):
        if isinstance(node, ast.expr):
            node.lineno = node.end_lineno = line
        if not isinstance(node, ast.Name):
            continue
        if node.id.startswith(_VARIABLE):
            node.id = node.id.removeprefix(_VARIABLE)
        elif id(node) not in used and not node.id.startswith("__") and not _is_code(scope, node.id):
            node.id = "_column"
    for statement in tree.body:
        if isinstance(statement, ast.Expr | ast.Assign):
            expressions.evaluate(inner, statement.value)


def _is_code(scope: Scope, name: str) -> bool:
    """A bare name is a column, such as `open` or `os`, unless the program has bound it."""
    return scope.lookup(name) is not None


def check_query(scope: Scope, statements: Values, connections: Values) -> None:
    scope.program.checks += 1
    for database in _databases(scope, connections):
        for statement in statements:
            check_sql(scope.program.files, text_of(statement), database)


def _databases(scope: Scope, connections: Values) -> list[str | None]:
    found: list[str | None] = []
    for connection in connections - {None}:
        if isinstance(connection, Handle) and connection.kind is Opened.DATABASE:
            found.append(connection.path)
        elif connection == UNUSED:
            found.append(MEMORY)
        elif isinstance(connection, str) and connection.startswith("sqlite:///"):
            found.append(connection.removeprefix("sqlite:///"))
            file_calls.touch(scope, one(found[-1]), Access.LOOK)
        elif isinstance(connection, str):
            scope.program.report.flag(Category.NETWORK, "Connects to a database server.")
        else:
            found.append(None)
    return found


def check_setting(scope: Scope, keys: Values, values: Values) -> None:
    """The few Matplotlib settings that start a program or import a module."""
    report = scope.program.report
    for key in map(text_of, keys):
        if key.endswith(("usetex", "ffmpeg_path", "convert_path")) and values != one(False):
            report.flag(Category.PROCESS, "Has Matplotlib start another program.")
        if key == "backend" and any(
            text_of(value).startswith(("module:", DATA, OPAQUE, "pgf"))
            or text_of(value).lower() == "webagg"
            for value in values
        ):
            report.flag(Category.DYNAMIC_CODE, "Has Matplotlib load an unusual backend.")


def check_settings(scope: Scope, call: Call) -> None:
    for keyword, values in call.keywords.items():
        check_setting(scope, one(keyword), values)
    for values in call.everything():
        for table in values:
            if isinstance(table, Table):
                for key, entry in table.entries.items():
                    check_setting(scope, one(key), entry)
