"""Generators, coroutines and iterators such as `map`, which do their work only when consumed."""

import ast
from collections.abc import Callable
from functools import lru_cache
from types import NoneType
from typing import Any

from approvals.policy.findings import Category
from approvals.policy.python.engine import containers, registry
from approvals.policy.python.model.kinds import FilePath, Items, Method, Named, Table
from approvals.policy.python.model.scopes import Function, Lazy, Scope
from approvals.policy.python.model.sets import elements_of
from approvals.policy.python.model.values import Consumer, Values

_CONSUMING_METHODS = ("join", "extend", "update")
_YIELDS = {ast.Yield, ast.YieldFrom}
_HOLDS_NO_YIELD = {
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.Name, ast.Constant, ast.Load, ast.MatchSingleton),
    *(str, int, NoneType),
}


@lru_cache(maxsize=4096)
def is_iterator(name: str) -> bool:
    modules = tuple(f"{module}." for module in registry.ITERATOR_MODULES)
    return name in registry.PASSING_ON or name in registry.CALLING or name.startswith(modules)


def consumer_of_arguments(callees: Values, of_result: Consumer | None) -> Consumer | None:
    """What uses up an iterator that is written as an argument. None if it may be kept."""
    if len(callees) != 1:
        return None
    (callee,) = callees
    if type(callee) is Named:
        if callee.name in registry.CONSUMING:
            return Consumer()
        is_chained = callee.name in registry.PASSING_ON or callee.name in registry.CALLING
        return of_result if is_chained else None
    if type(callee) is Method and callee.name in _CONSUMING_METHODS:
        return Consumer() if isinstance(callee.receiver, str | Items | Table) else None
    return None


def is_suspended(function: Function) -> bool:
    """Whether a call only makes a generator or a coroutine."""
    if function.is_suspended is None:
        node = function.node
        function.is_suspended = isinstance(node, ast.AsyncFunctionDef) or _yields(node)
    return function.is_suspended


def _yields(function: ast.FunctionDef | ast.Lambda) -> bool:
    waiting: list[Any] = [function.body]
    for node in waiting:
        kind = type(node)
        if kind is list:
            waiting += node
        elif kind in _YIELDS:
            return True
        elif kind not in _HOLDS_NO_YIELD:
            waiting += [getattr(node, field) for field in node._fields]
    return False


def follow(
    scope: Scope,
    read: Callable[[], Values],
    given: list[Values],
    consumer: Consumer | None,
    *,
    looks_inside: bool = True,
) -> Values:
    """Read it now, and again whenever a name that it uses, or what it was given, changes."""
    program, report = scope.program, scope.program.report
    origin, line = report.origin, report.line

    def read_watched() -> Values:
        for values in given:
            if looks_inside:
                program.watches.watch_within(lazy, values)
            else:
                for value in values:
                    if isinstance(value, Items | Table):
                        program.watches.watch(lazy, value)
        # A remembered call would hide the names that it looks up.
        quiet_calls, program.quiet_calls = program.quiet_calls, {}
        try:
            with program.watches.reading(lazy):
                return read()
        finally:
            program.quiet_calls = quiet_calls

    def read_again() -> None:
        report.spend(5)
        stack, program.stack = program.stack, []
        try:
            with report.inside(origin):
                report.line = line
                _add_to(scope, first, read_watched())
        finally:
            program.stack = stack

    lazy: Lazy = Lazy(read_again, consumer)
    first: Values = read_watched()
    return first


def _add_to(scope: Scope, first: Values, latest: Values) -> None:
    """Whoever holds the first result may now get these from it."""
    for value in first:
        if isinstance(value, Items) and not (elements := elements_of(latest)) <= value.elements:
            scope.program.checks += 1  # so that a loop over it goes round again
            containers.add(scope, value, elements)
    if any(isinstance(value, str | FilePath | Named | Function) for value in latest - first):
        message = "Makes a coroutine whose result depends on a name that changes before it runs."
        scope.flag(Category.UNRECOGNISED, message)
