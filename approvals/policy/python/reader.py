"""The way in to the analysis of Python, and the one place that joins the engine to the rules."""

import ast
import posixpath
from collections.abc import Callable

from approvals.policy.common.inspection import Inspection
from approvals.policy.findings import Category
from approvals.policy.python import libraries
from approvals.policy.python.engine import functions, modules, names
from approvals.policy.python.engine.calls import escape, escape_arguments, invoke
from approvals.policy.python.engine.expressions import evaluate
from approvals.policy.python.engine.parsing import parse
from approvals.policy.python.engine.statements import execute_all
from approvals.policy.python.model.scopes import Interpreter, Program, Scope
from approvals.policy.python.model.values import Values

# The engine cannot run without an `Interpreter`, and the only one is made after the rules load.
libraries.load()
_INTERPRETER = Interpreter(execute_all, evaluate, invoke, escape, escape_arguments)

INSTALLED = frozenset(names.INSTALLED)


def start(inspection: Inspection, folders: set[str], arguments: list[Values]) -> Program:
    return Program(_INTERPRETER, inspection, folders, arguments)


def read_python(
    inspection: Inspection,
    tree: ast.Module,
    path: str | None,
    arguments: list[Values],
    *,
    is_block: bool = False,
    execute: Callable[[Scope, list[ast.stmt]], None] = execute_all,
) -> None:
    # Python looks for modules beside the script. A block looks at the top of the workspace too.
    folder = posixpath.dirname(path or "")
    program = start(inspection, {folder, ""} if is_block else {folder}, arguments)
    scope = modules.new_scope(program, path or "script.py")
    execute(scope, tree.body)
    functions.read_the_rest(program)
    # Without these cycles the tree is freed at once, and the collector need not look through it.
    scope.names.clear()
    program.functions.clear()


def read_script(inspection: Inspection, path: str, arguments: list[Values]) -> None:
    """For `python script.py` in a shell."""
    if tree := modules.parse_file(inspection, path):
        folders = inspection.files.folders
        with inspection.report.inside(inspection.report.origin_of(path)):
            read_python(inspection, tree, path, arguments)
        inspection.files.folders = folders


def read_inline(inspection: Inspection, code: str, line: int, arguments: list[Values]) -> None:
    """For `python -c` and here-documents. The code starts at that line of the shell script."""
    report, folders = inspection.report, inspection.files.folders
    try:
        tree = ast.increment_lineno(parse(report, code), line - 1)
    except SyntaxError as error:
        report.line = line + (error.lineno or 1) - 1
        report.flag(Category.UNRECOGNISED, "Is not valid Python.", runs_unread=True)
        return
    for folder in sorted(folders):  # Python looks for modules in the current one
        read_python(inspection, tree, posixpath.normpath(f"{folder}/script.py"), arguments)
        inspection.files.folders = folders
