"""Follows statements in order. Every branch is read, whatever its condition."""

import ast
from collections.abc import Callable, Iterable
from typing import Any

from approvals.policy.findings import Category
from approvals.policy.patterns import OPAQUE
from approvals.policy.python import (
    attributes,
    containers,
    environment,
    expressions,
    functions,
    modules,
    text,
)
from approvals.policy.python.scopes import Scope
from approvals.policy.python.values import (
    NONE,
    SOMETHING,
    UNKNOWN,
    Consumer,
    FilePath,
    Instance,
    Items,
    Values,
    collection,
    elements_of,
    join,
    one,
)
from approvals.policy.report import TooComplex

MAX_STATEMENT_COLUMN = 300


def execute_all(scope: Scope, body: Iterable[ast.stmt]) -> None:
    program = scope.program
    report = program.report
    for node in body:
        report.line = node.lineno
        report.spend(1)
        program.files.statement += 1
        if node.col_offset > MAX_STATEMENT_COLUMN:
            message = "A statement starts far along this line, where it is easy to miss."
            report.flag(Category.HIDDEN_TEXT, message)
        if (handler := _HANDLERS.get(type(node))) is None:
            raise TooComplex
        handler(scope, node)


def assign(scope: Scope, target: ast.expr, values: Values) -> None:
    if type(target) is ast.Name:
        scope.bind(target.id, values)
    elif type(target) is ast.Subscript and environment.is_environ(scope, target.value):
        environment.set_variable(scope, target.slice, values)
    elif type(target) is ast.Subscript:
        holders = expressions.evaluate(scope, target.value)
        if isinstance(target.slice, ast.Slice):
            values = elements_of(values)
        containers.store(scope, holders, expressions.evaluate(scope, target.slice), values)
    elif isinstance(target, ast.Tuple | ast.List):
        starred = any(isinstance(element, ast.Starred) for element in target.elts)
        for index, element in enumerate(target.elts):
            part = elements_of(values) if starred else _unpack(values, index, len(target.elts))
            assign(scope, element, part)
    elif isinstance(target, ast.Starred):
        assign(scope, target.value, collection(values))
    elif isinstance(target, ast.Attribute):
        attributes.store(scope, expressions.evaluate(scope, target.value), target.attr, values)


def _unpack(values: Values, index: int, count: int) -> Values:
    return join(
        value.order[index]
        if isinstance(value, Items | Instance) and value.order and len(value.order) == count
        else elements_of(one(value))
        for value in values
    )


def _assign(scope: Scope, node: ast.Assign) -> None:
    values = expressions.evaluate(scope, node.value)
    for target in node.targets:
        assign(scope, target, values)


def _annotated_assign(scope: Scope, node: ast.AnnAssign) -> None:
    expressions.evaluate(scope, node.annotation)
    if node.value is not None:
        assign(scope, node.target, expressions.evaluate(scope, node.value))
    elif not isinstance(node.target, ast.Name):
        expressions.evaluate(scope, node.target)


def _augmented_assign(scope: Scope, node: ast.AugAssign) -> None:
    old = expressions.evaluate(scope, node.target)
    extra = expressions.evaluate(scope, node.value)
    changed = containers.grow(scope, old, extra)
    rest = old - changed
    combined = text.operate(scope, node.op, rest, extra) if rest else rest
    assign(scope, node.target, changed | combined)


def _branch(scope: Scope, body: list[ast.stmt]) -> dict[str, Values]:
    """Gives the names that the branch assigned, as they stood at its end."""
    if not body:
        return {}
    scope.open_branch()
    execute_all(scope, body)
    assigned = {name: scope.names[name] for name in scope.branches[-1]}
    scope.close_branch()
    return assigned


def _if(scope: Scope, node: ast.If) -> None:
    expressions.evaluate(scope, node.test)
    taken, otherwise = _branch(scope, node.body), _branch(scope, node.orelse)
    for name in taken.keys() & otherwise.keys():
        scope.bind(name, join([taken[name], otherwise[name]]))


def _loop(scope: Scope, node: ast.For | ast.AsyncFor | ast.While) -> None:
    """Read the body again for as long as one round leaves something for the next to find."""
    loop = Consumer()
    source = UNKNOWN if isinstance(node, ast.While) else expressions.feed(scope, node.iter, loop)
    for round_number in (1, 2, 3):
        checks = scope.program.checks
        scope.open_branch()
        if isinstance(node, ast.While):
            expressions.evaluate(scope, node.test)
        else:
            assign(scope, node.target, elements_of(source))
        execute_all(scope, node.body)
        gained = scope.close_branch()
        if round_number == 1:
            is_settled = scope.program.checks == checks and all(map(_is_dull, gained.values()))
        else:
            is_settled = not any(isinstance(v, str | FilePath) for v in join(gained.values()))
        if is_settled:
            break
    else:
        _widen(scope, gained)
    loop.is_done = True
    _branch(scope, node.orelse)


def _is_dull(values: Values) -> bool:
    return all(value is SOMETHING or isinstance(value, int | None) for value in values)


def _widen(scope: Scope, gained: dict[str, Values]) -> None:
    """Text that is still changing after three rounds could become anything."""
    for name, values in gained.items():
        if any(isinstance(value, str) for value in values):
            scope.bind(name, scope.names[name] | {OPAQUE})
        if any(isinstance(value, FilePath) for value in values):
            scope.bind(name, scope.names[name] | {FilePath(OPAQUE)})


def _with(scope: Scope, node: ast.With | ast.AsyncWith) -> None:
    for item in node.items:
        values = expressions.evaluate(scope, item.context_expr)
        if item.optional_vars is not None:
            assign(scope, item.optional_vars, join(_entered(scope, value) for value in values))
    # A context manager can swallow an exception, so the body may stop at any line.
    _branch(scope, node.body)


def _entered(scope: Scope, value: object) -> Values:
    if isinstance(value, Items) and not value.is_listing:  # a generator under `contextmanager`
        return value.elements | {value}
    if isinstance(value, Instance):
        return functions.call_special(scope, value, "__enter__") or one(value)
    return one(value)


def _try(scope: Scope, node: ast.Try | ast.TryStar) -> None:
    _branch(scope, node.body)
    for handler in node.handlers:
        scope.open_branch()
        if handler.type is not None:
            expressions.evaluate(scope, handler.type)
        if handler.name is not None:
            scope.bind(handler.name, UNKNOWN)
        execute_all(scope, handler.body)
        scope.close_branch()
    _branch(scope, node.orelse)
    execute_all(scope, node.finalbody)


def _match(scope: Scope, node: ast.Match) -> None:
    subject = expressions.evaluate(scope, node.subject)
    functions.escape(scope, subject)
    for case in node.cases:
        scope.open_branch()
        for part in ast.walk(case.pattern):
            if isinstance(part, ast.MatchValue):
                expressions.evaluate(scope, part.value)
            elif isinstance(part, ast.MatchClass):
                expressions.evaluate(scope, part.cls)
                for name in part.kwd_attrs:
                    attributes.attribute(scope, UNKNOWN, name)
            elif captured := getattr(part, "name", None) or getattr(part, "rest", None):
                scope.bind(captured, subject if part is case.pattern else UNKNOWN)
        if case.guard is not None:
            expressions.evaluate(scope, case.guard)
        execute_all(scope, case.body)
        scope.close_branch()


def _return(scope: Scope, node: ast.Return) -> None:
    values = NONE if node.value is None else expressions.evaluate(scope, node.value)
    scope.returned = join([scope.returned, values])


def _delete(scope: Scope, node: ast.Delete) -> None:
    targets = list(node.targets)
    while targets:
        target = targets.pop()
        if isinstance(target, ast.Name):
            scope.unbind(target.id)
        elif isinstance(target, ast.Tuple | ast.List):
            targets.extend(target.elts)
        elif isinstance(target, ast.Subscript):
            expressions.evaluate(scope, target.slice)
            containers.shuffle(scope, expressions.evaluate(scope, target.value))
        else:
            expressions.evaluate(scope, target)


def _share(scope: Scope, node: ast.Global | ast.Nonlocal) -> None:
    for name in node.names:
        owner = scope.outermost() if isinstance(node, ast.Global) else scope.parent
        while owner is not None and name not in owner.names and owner.parent is not None:
            owner = owner.parent
        if owner is not None and owner is not scope:
            scope.shared[name] = owner


def _evaluate_parts(scope: Scope, node: ast.Raise | ast.Assert) -> None:
    for part in ast.iter_child_nodes(node):
        if isinstance(part, ast.expr):
            expressions.evaluate(scope, part)


# The lambdas put off looking into modules that are still being imported alongside this one.
_HANDLERS: dict[type[ast.stmt], Callable[[Scope, Any], object]] = {
    ast.Expr: lambda scope, node: expressions.evaluate(scope, node.value),
    ast.Assign: _assign,
    ast.AnnAssign: _annotated_assign,
    ast.AugAssign: _augmented_assign,
    ast.If: _if,
    ast.Match: _match,
    ast.Return: _return,
    ast.Delete: _delete,
    ast.Import: lambda scope, node: modules.execute_import(scope, node),
    ast.ImportFrom: lambda scope, node: modules.execute_import_from(scope, node),
    **dict.fromkeys(
        [ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef],
        lambda scope, node: functions.define(scope, node),
    ),
    **dict.fromkeys([ast.For, ast.AsyncFor, ast.While], _loop),
    **dict.fromkeys([ast.With, ast.AsyncWith], _with),
    **dict.fromkeys([ast.Try, ast.TryStar], _try),
    **dict.fromkeys([ast.Global, ast.Nonlocal], _share),
    **dict.fromkeys([ast.Raise, ast.Assert], _evaluate_parts),
    **dict.fromkeys([ast.Pass, ast.Break, ast.Continue], lambda scope, node: None),
}
