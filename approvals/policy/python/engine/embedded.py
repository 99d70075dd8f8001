"""Code that hides in the arguments of several libraries: expressions, SQL and command lines."""

import ast
import re
import shlex

from approvals.policy import patterns
from approvals.policy.command_lines.risks import check_command_text, name_victims
from approvals.policy.common.files import Access
from approvals.policy.common.sql import MEMORY, check_sql
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, OPAQUE, UNUSED
from approvals.policy.python.engine import expressions, file_calls, registry
from approvals.policy.python.engine.parsing import parse_expression
from approvals.policy.python.model.kinds import DATABASE, Handle
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.sets import order_of
from approvals.policy.python.model.texts import combinations, text_of
from approvals.policy.python.model.values import UNKNOWN, Call, Values, one

# A quoted column name, a string, or the `@` that marks one of the program's own variables.
_QUERY_SYNTAX = re.compile(r"""`[^`]*`|("[^"\\]*"|'[^'\\]*')|@(?=\w)""")
_VARIABLE = "_at_"
_HOLE = "_data"
# Not always valid Python once its holes are filled, but it has no way to call anything.
_CALL_FREE = re.compile(r"[^(@\[]*")
_MAX_COMMAND_WORDS = 8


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
        if isinstance(connection, Handle) and connection.kind == DATABASE:
            found.append(connection.path)
        elif connection == UNUSED:
            found.append(MEMORY)
        elif isinstance(connection, str) and connection.startswith("sqlite:///"):
            found.append(connection.removeprefix("sqlite:///"))
            file_calls.touch(scope, one(found[-1]), Access.LOOK)
        elif isinstance(connection, str):
            scope.flag(Category.NETWORK, "Connects to a database server.")
        else:
            found.append(None)
    return found


def run_command(name: str, scope: Scope, call: Call) -> Values:
    """The rule for a function that takes a command line, whose own risks are named as well."""
    scope.flag(Category.PROCESS, registry.PROCESS.sentence("Uses", name))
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
    return UNKNOWN
