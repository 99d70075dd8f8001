"""Follows statements in order. Every branch is read, whatever its condition."""

import ast
from collections.abc import Callable, Iterable
from typing import Any

from approvals.policy.common.report import TooComplex
from approvals.policy.findings import Category
from approvals.policy.patterns import OPAQUE
from approvals.policy.python.engine import attributes, containers, functions, modules, registry
from approvals.policy.python.engine.expressions import assign, evaluate, feed, function_of
from approvals.policy.python.engine.text import operate
from approvals.policy.python.model.kinds import Class, FilePath, Instance, Items, Named
from approvals.policy.python.model.scopes import Function, Scope
from approvals.policy.python.model.sets import elements_of, join
from approvals.policy.python.model.values import NONE, UNKNOWN, Call, Consumer, Values, one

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


def _assign(scope: Scope, node: ast.Assign) -> None:
    values = evaluate(scope, node.value)
    for target in node.targets:
        assign(scope, target, values)


def _annotated_assign(scope: Scope, node: ast.AnnAssign) -> None:
    evaluate(scope, node.annotation)
    if node.value is not None:
        assign(scope, node.target, evaluate(scope, node.value))
    elif not isinstance(node.target, ast.Name):
        evaluate(scope, node.target)


def _augmented_assign(scope: Scope, node: ast.AugAssign) -> None:
    old = evaluate(scope, node.target)
    extra = evaluate(scope, node.value)
    changed = containers.grow(scope, old, extra)
    rest = old - changed
    combined = operate(scope, node.op, rest, extra) if rest else rest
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
    evaluate(scope, node.test)
    taken, otherwise = _branch(scope, node.body), _branch(scope, node.orelse)
    for name in taken.keys() & otherwise.keys():
        scope.bind(name, join([taken[name], otherwise[name]]))


def _loop(scope: Scope, node: ast.For | ast.AsyncFor | ast.While) -> None:
    """Read the body again for as long as one round leaves something for the next to find."""
    loop = Consumer()
    source = UNKNOWN if isinstance(node, ast.While) else feed(scope, node.iter, loop)
    for round_number in (1, 2, 3):
        checks = scope.program.checks
        scope.open_branch()
        if isinstance(node, ast.While):
            evaluate(scope, node.test)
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
    return all(isinstance(value, int | None) for value in values - UNKNOWN)


def _widen(scope: Scope, gained: dict[str, Values]) -> None:
    """Text that is still changing after three rounds could become anything."""
    for name, values in gained.items():
        if any(isinstance(value, str) for value in values):
            scope.bind(name, scope.names[name] | {OPAQUE})
        if any(isinstance(value, FilePath) for value in values):
            scope.bind(name, scope.names[name] | {FilePath(OPAQUE)})


def _with(scope: Scope, node: ast.With | ast.AsyncWith) -> None:
    for item in node.items:
        values = evaluate(scope, item.context_expr)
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
            evaluate(scope, handler.type)
        if handler.name is not None:
            scope.bind(handler.name, UNKNOWN)
        execute_all(scope, handler.body)
        scope.close_branch()
    _branch(scope, node.orelse)
    execute_all(scope, node.finalbody)


def _match(scope: Scope, node: ast.Match) -> None:
    subject = evaluate(scope, node.subject)
    scope.escape(subject)
    for case in node.cases:
        scope.open_branch()
        for part in ast.walk(case.pattern):
            if isinstance(part, ast.MatchValue):
                evaluate(scope, part.value)
            elif isinstance(part, ast.MatchClass):
                evaluate(scope, part.cls)
                for name in part.kwd_attrs:
                    attributes.attribute(scope, UNKNOWN, name)
            elif captured := getattr(part, "name", None) or getattr(part, "rest", None):
                scope.bind(captured, subject if part is case.pattern else UNKNOWN)
        if case.guard is not None:
            evaluate(scope, case.guard)
        execute_all(scope, case.body)
        scope.close_branch()


def _return(scope: Scope, node: ast.Return) -> None:
    values = NONE if node.value is None else evaluate(scope, node.value)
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
            evaluate(scope, target.slice)
            containers.shuffle(scope, evaluate(scope, target.value))
        else:
            evaluate(scope, target)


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
            evaluate(scope, part)


def _define(scope: Scope, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
    decorators = [evaluate(scope, decorator) for decorator in node.decorator_list]
    made = _class_of(scope, node) if isinstance(node, ast.ClassDef) else function_of(scope, node)
    values = one(made)
    for decorator in reversed(decorators):
        name = next((d.name for d in decorator if isinstance(d, Named) and len(decorator) == 1), "")
        if name in registry.BINDINGS and isinstance(made, Function):
            made.binding = registry.BINDINGS[name]
        else:
            values = scope.invoke(decorator, Call([values]))
    scope.bind(node.name, values)


def _class_of(scope: Scope, node: ast.ClassDef) -> Class:
    bases = join(evaluate(scope, base) for base in node.bases)
    scope.escape(frozenset(base for base in bases if not isinstance(base, Class)))
    for keyword in node.keywords:
        scope.escape(evaluate(scope, keyword.value))
    body = scope.child()
    body.is_class = True
    known_functions = len(scope.program.functions)
    execute_all(body, node.body)
    annotated = [line.target for line in node.body if isinstance(line, ast.AnnAssign)]
    fields = [name for base in bases if isinstance(base, Class) for name in base.fields]
    fields += [target.id for target in annotated if isinstance(target, ast.Name)]
    made = Class(bases, body.names, list(dict.fromkeys(fields)))
    functions.note_choices(made)
    for function in scope.program.functions[known_functions:]:
        function.owner = function.owner or made
    return made


_HANDLERS: dict[type[ast.stmt], Callable[[Scope, Any], object]] = {
    ast.Expr: lambda scope, node: evaluate(scope, node.value),
    ast.Assign: _assign,
    ast.AnnAssign: _annotated_assign,
    ast.AugAssign: _augmented_assign,
    ast.If: _if,
    ast.Match: _match,
    ast.Return: _return,
    ast.Delete: _delete,
    ast.Import: modules.execute_import,
    ast.ImportFrom: modules.execute_import_from,
    **dict.fromkeys([ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef], _define),
    **dict.fromkeys([ast.For, ast.AsyncFor, ast.While], _loop),
    **dict.fromkeys([ast.With, ast.AsyncWith], _with),
    **dict.fromkeys([ast.Try, ast.TryStar], _try),
    **dict.fromkeys([ast.Global, ast.Nonlocal], _share),
    **dict.fromkeys([ast.Raise, ast.Assert], _evaluate_parts),
    **dict.fromkeys([ast.Pass, ast.Break, ast.Continue], lambda scope, node: None),
}
