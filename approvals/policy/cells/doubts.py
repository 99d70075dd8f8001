"""Analysis stops following a value at its finding, so a later cell could use it unseen."""

import ast
from collections.abc import Collection, Iterator

from approvals.policy.findings import Category
from approvals.policy.patterns import quote
from approvals.policy.python.values import Doubt, FilePath, Instance, Items, Named, Table, Values

Names = dict[str, Values]


def mark(
    names: Names, before: Names, statement: ast.stmt, found: Collection[Category], cell: int
) -> None:
    """Mark each name that the statement set, and each holder that it may have filled."""
    changed = set(_changed_by(statement))
    mentioned = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
    holders = {
        value
        for name in mentioned & names.keys()
        for value in names[name]
        if isinstance(value, Items | Table | Instance) and name.isidentifier()
    }
    for name, values in names.items():
        is_touched = name in changed or values is not before.get(name) or values & holders
        if is_touched and name.isidentifier() and not _is_followed(values):
            known = {value.category for value in values if isinstance(value, Doubt)}
            message = f"Uses {quote(name)}, which code with a finding touched in cell {cell}."
            names[name] = values | {Doubt(message, category=c) for c in found if c not in known}


def may_set_any_name(statement: ast.stmt) -> bool:
    return "*" in _changed_by(statement)


def _is_followed(values: Values) -> bool:
    return all(isinstance(value, Named | FilePath | str | int | None) for value in values)


def _changed_by(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            yield from _root_of(node.func)
        elif isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", None), ast.Store):
            yield from _root_of(node)


def _root_of(node: ast.expr) -> Iterator[str]:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    if isinstance(node, ast.Name):
        yield node.id
