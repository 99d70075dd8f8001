"""Code that hides in the arguments of several libraries: expressions, SQL and command lines."""

import ast
import keyword
import re
import shlex
from collections.abc import Iterator

from approvals.policy import patterns
from approvals.policy.command_lines.pip import check_pip, plain_install
from approvals.policy.command_lines.risks import check_command_text, name_victims
from approvals.policy.common.duckdb_sql import Attached, check_duckdb
from approvals.policy.common.files import Access
from approvals.policy.common.sql import MEMORY, check_sql, database_path
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, OPAQUE, UNUSED
from approvals.policy.python.engine import expressions, file_calls, registry
from approvals.policy.python.engine.parsing import parse_expression
from approvals.policy.python.model.kinds import DATABASE, Handle, Items, Table
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.sets import order_of
from approvals.policy.python.model.texts import combinations, text_of
from approvals.policy.python.model.values import NOTHING, UNKNOWN, Call, Values, one

# Kinds of handle. A statement that a library has built holds its SQL in place of a path.
DUCKDB, STATEMENT = "duckdb", "statement"

_SQLITE_URL = re.compile(
    r"sqlite(?:\+pysqlite)?://(?:/([^?]*))?(?:\?(?:(?:mode|uri|cache|timeout|check_same_thread)=\w+&?)*)?"
)
# A quoted column name, a string, or the `@` that marks one of the program's own variables.
_QUERY_SYNTAX = re.compile(r"""`[^`]*`|("[^"\\]*"|'[^'\\]*')|@(?=\w)""")
_VARIABLE = "_at_"
_HOLE = "_data"
# Not always valid Python once its holes are filled, but it has no way to call anything.
_CALL_FREE = re.compile(r"[^(@\[]*")
_WORD_OR_GAP = re.compile(r"""("[^"\\]*"|'[^'\\]*')|(\w+)|(?<=[\w)]) +(?=\w)""")
_MAX_COMMAND_WORDS = 8
_HARMLESS_OPTIONS = {"check", "capture_output", "text", "stdout", "stderr", "shell", "timeout"}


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
        if readable and tree is None and is_formula:
            tree = parse_expression(_WORD_OR_GAP.sub(_as_term, _as_python(pattern, is_formula)))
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


def _as_term(found: re.Match[str]) -> str:
    """A column such as `Floor Area` or `class` fails a formula, but its other terms may run."""
    word = found[2] or ""
    is_odd = word[:1].isdecimal() or (keyword.iskeyword(word) and word not in ("for", "lambda"))
    return found[1] or ("_column" if is_odd else word or "+")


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


def check_query(
    scope: Scope, statements: Values, connections: Values, parameters: Values = NOTHING
) -> None:
    program = scope.program
    program.checks += 1
    for database in _databases(scope, connections):
        # A connection that was lost sight of may be either kind, and DuckDB's SQL reaches further.
        is_duckdb = database.kind == DUCKDB if database else DUCKDB in program.seen
        path = database.path if database else None
        for statement in statements:
            sql = _sql_of(statement)
            if is_duckdb:
                given = sorted(map(text_of, leaves(scope, parameters)))
                check_duckdb(program.files, sql, path, program.state(Attached), given)
            else:
                check_sql(program.files, sql, path)


def _sql_of(statement: object) -> str:
    if isinstance(statement, Handle) and statement.kind == STATEMENT:
        return statement.path
    return text_of(statement)


def _databases(scope: Scope, connections: Values) -> list[Handle | None]:
    found: list[Handle | None] = []
    for connection in connections - {None}:
        if isinstance(connection, Handle) and connection.kind in (DATABASE, DUCKDB):
            found.append(connection)
        elif connection == UNUSED:
            found.append(Handle(DATABASE, MEMORY))
        else:
            found.append(open_url(scope, connection) if isinstance(connection, str) else None)
    return found


def open_sqlite(scope: Scope, target: str) -> Handle:
    if (path := database_path(target)) != MEMORY:
        file_calls.touch(scope, one(path), Access.LOOK)
    return Handle(DATABASE, path)


def open_url(scope: Scope, url: str) -> Handle:
    """SQLAlchemy's address of a database. Other options in one can load plugins."""
    if found := _SQLITE_URL.fullmatch(url):
        path = found[1] or ""
        return open_sqlite(scope, OPAQUE if "%" in path else path)
    if url != UNUSED:
        scope.flag(Category.NETWORK, "Connects to a database server.")
    return Handle(DATABASE, MEMORY)


def leaves(scope: Scope, values: Values) -> Values:
    """The values, with whatever their lists and dictionaries hold in place of those."""
    waiting, seen = list(values), set(values)
    for value in waiting:
        if isinstance(value, Items | Table):
            held = (
                value.elements | value.keys if isinstance(value, Table) else value.elements
            ) - seen
            scope.program.report.spend(1 + len(held) // 8)
            seen |= held
            waiting += held
    return frozenset(value for value in seen if not isinstance(value, Items | Table))


def settings_in(call: Call) -> Iterator[tuple[str, Values]]:
    """A call's keywords, and the entries of the dictionaries that it is given."""
    yield from call.keywords.items()
    for values in call.everything():
        for table in values:
            if isinstance(table, Table):
                yield from ((text_of(key), entry) for key, entry in table.entries.items())


def _plain_installs(call: Call) -> list[list[str]]:
    """Empty if the call may be anything else."""
    if len(call.positional) != 1 or call.starred or call.double_starred:
        return []
    if not call.keywords.keys() <= _HARMLESS_OPTIONS:
        return []
    installs = []
    for command in call.positional[0]:
        words = order_of(one(command)) or [one(command)]
        for choice in combinations(words):
            if not (install := plain_install(list(map(text_of, choice)))):
                return []
            installs.append(install)
    return installs


def run_command(name: str, scope: Scope, call: Call) -> Values:
    """The rule for a function that takes a command line, whose own risks are named as well."""
    scope.program.checks += 1
    if name in registry.MAY_CALL_PIP and (installs := _plain_installs(call)):
        scope.program.report.has_called_pip = True
        for install in installs:
            check_pip(scope.program.inspection, "pip", install)
        return scope.escape_arguments(call)
    scope.flag(Category.PROCESS, registry.PROCESS.sentence("Uses", name))
    for command in call.get(0, "args", "command", "cmd"):
        listed = order_of(one(command))
        words = listed or [one(command)]
        is_whole = len(words) <= _MAX_COMMAND_WORDS and "cwd" not in call.keywords
        for choice in combinations(words[:_MAX_COMMAND_WORDS]):
            texts = list(map(text_of, choice))
            exact = shlex.join(texts) if listed else texts[0]
            if not (is_whole and name_victims(scope.program.files, exact)):
                check_command_text(scope.program.report, " ".join(texts))
    return UNKNOWN
