"""Finds code whose findings cannot happen for want of something, so that no person is asked.

A mistake here is safe: code is sent back unrun, or a person is asked in vain.
"""

import ast
import builtins
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from approvals.policy.common.harms import listed
from approvals.policy.common.inspection import Inspection
from approvals.policy.findings import Category, Finding, Lack, Missing, Surroundings
from sandbox.blocks import Block, Language
from sandbox.inventory import main_packages
from sandbox.magics import translate

_ALWAYS_THERE = {*dir(builtins), "display", "get_ipython", "exit", "quit", "help"}
# Not every part of these is evaluated.
_CONDITIONAL = ast.IfExp | ast.BoolOp | ast.Lambda | ast.GeneratorExp | ast.Compare
_COMPREHENSION = ast.ListComp | ast.SetComp | ast.DictComp
_CAUSES = {
    Missing.MODULE: "It imports {}, which the sandbox does not have.",
    Missing.PACKAGE: "It installs {}, which the sandbox does not have.",
    Missing.INSTALLER: "It installs with {}, which cannot work in the sandbox.",
    Missing.COMMAND: "It runs {}, which the sandbox does not have.",
    Missing.FOLDER: "It uses {}, which the sandbox does not have. All files are in the workspace, "
    "which is the current folder, so use relative paths.",
    Missing.SCRIPT: "It runs {}, which was never saved. To save a block, begin it with a comment "
    "such as `# filename: job.py`.",
    Missing.PAIR: "It has a syntax error: its first command has a {} with no pair.",
    Missing.NAME: "It uses {} without defining it. Variables and imports do not last from one "
    "block to the next, so send a whole program.",
}
_EVERYDAY_COMMANDS = ("awk", "sed", "grep", "sort", "jq", "sqlite3", "unzip", "zip", "tar", "file")


def settle(
    inspection: Inspection, blocks: Sequence[Block], findings: Sequence[Finding], *, is_cell: bool
) -> tuple[tuple[Finding, ...], tuple[Lack, ...]]:
    """The findings that stand, and what the code lacks if that keeps them all from happening."""
    report = inspection.report
    stop = None
    if inspection.surroundings.inventory and (findings or report.lacks):
        stop = next(_certain_failures(inspection, blocks, findings, is_cell=is_cell), None)
    if stop:
        place, lack, inert = stop
        before = [each for each in findings if (each.block, each.line) < place]
        # Code that nobody read, as in a kernel's earlier cell, may have provided what is lacking.
        unread = [
            each for each in findings if each.runs_unread and (each.block, each.line) <= place
        ]
        if all(each in report.futile for each in (*unread, *(set(before) - inert))):
            earlier = [report.futile[each] for each in before if each in report.futile]
            later = [each for each in report.lacks if each.kind is Missing.MODULE]
            return tuple(findings), tuple(dict.fromkeys([*earlier, lack, *later]))
    # Code may try an import and do without. If it cannot, the error says as much as a denial would.
    standing = tuple(each for each in findings if stop or not _is_harmless(inspection, each))
    lacks = [report.futile.get(each) for each in standing]
    return standing, tuple(dict.fromkeys(filter(None, lacks))) if all(lacks) else ()


def _is_harmless(inspection: Inspection, finding: Finding) -> bool:
    lack = inspection.report.futile.get(finding)
    is_of_a_module = lack is not None and lack.kind is Missing.MODULE
    return is_of_a_module and finding.category is Category.UNRECOGNISED


def _certain_failures(
    inspection: Inspection, blocks: Sequence[Block], findings: Sequence[Finding], *, is_cell: bool
) -> Iterator[tuple[tuple[int, int], Lack, set[Finding]]]:
    """Each has its block and line, its cause, and the earlier findings that are mere imports."""
    inert: set[Finding] = set()
    for index, block in enumerate(blocks):
        if block.language is not Language.PYTHON:
            continue
        try:
            tree = ast.parse(translate(block.code).python.removeprefix("\ufeff"))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return
        by_line = defaultdict[int, list[Finding]](list)
        for each in findings:
            by_line[each.line] += [each] * (each.block == index)
        bound = None if is_cell else _bound_names(tree)
        for line, statements in groupby(tree.body, key=_last_line):
            statement, *others = statements
            own = [each for at in range(statement.lineno, line + 1) for each in by_line[at]]
            lack = _missing_module(inspection, statement)
            # Part of the statement is evaluated before the name is.
            if bound and not lack and all(each.category is Category.UNRECOGNISED for each in own):
                lack = _missing_name(statement, bound)
            if lack and statement.col_offset == 0:
                yield (index, statement.lineno), lack, inert
            if all(_imports_libraries(inspection, each) for each in (statement, *others)):
                inert.update(own)


def _last_line(statement: ast.stmt) -> int:
    return statement.end_lineno or statement.lineno


def _roots(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Import):
        return [alias.name.partition(".")[0] for alias in statement.names]
    if isinstance(statement, ast.ImportFrom) and not statement.level:
        return [(statement.module or "").partition(".")[0]]
    return []


def _missing_module(inspection: Inspection, statement: ast.stmt) -> Lack | None:
    for root in _roots(statement):
        if (lack := Lack(Missing.MODULE, root)) in inspection.report.lacks:
            return lack
        if inspection.may_be_own_module(root):
            break
    return None


def _imports_libraries(inspection: Inspection, statement: ast.stmt) -> bool:
    roots = _roots(statement)
    return bool(roots) and not any(map(inspection.may_be_own_module, roots))


def _bound_names(tree: ast.Module) -> set[str] | None:
    """Every name that anything binds anywhere. None if a star import may bind any."""
    names = set(_ALWAYS_THERE)
    for node in ast.walk(tree):
        if isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        else:
            names.update(filter(None, (getattr(node, key, None) for key in ("name", "rest"))))
    return None if "*" in names else names


def _missing_name(statement: ast.stmt, bound: set[str]) -> Lack | None:
    if not isinstance(statement, ast.Expr | ast.Assign):
        return None
    waiting: list[ast.AST] = [statement.value]
    for node in waiting:
        if isinstance(node, ast.Name) and node.id not in bound and not node.id.startswith("__"):
            return Lack(Missing.NAME, node.id)
        if not isinstance(node, _CONDITIONAL | _COMPREHENSION):
            waiting.extend(ast.iter_child_nodes(node))
    return None


def explain(lacks: Sequence[Lack], surroundings: Surroundings) -> str:
    """What the model is told."""
    names = {kind: [each.name for each in lacks if each.kind is kind] for kind in Missing}
    lines = [_CAUSES[kind].format(listed(found)) for kind, found in names.items() if found]
    if names[Missing.MODULE] or names[Missing.PACKAGE] or names[Missing.INSTALLER]:
        have = ", ".join(main_packages(surroundings.packages)) or "only the standard library"
        lines.append(f"Nothing can be installed. Use what there is: {have}.")
    if names[Missing.COMMAND] and surroundings.inventory:
        commands = surroundings.inventory.commands
        have = ", ".join(each for each in _EVERYDAY_COMMANDS if each in commands)
        lines.append(f"Nothing can be installed. Use Python, or commands such as {have}.")
    return " ".join(lines)
