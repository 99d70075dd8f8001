"""Works out what an expression may be, judging every name and call on the way."""

import ast
from collections.abc import Callable
from typing import Any

from approvals.policy import patterns
from approvals.policy.python import (
    attributes,
    calls,
    containers,
    environment,
    functions,
    lazy,
    name_tables,
    names,
    statements,
    text,
)
from approvals.policy.python.scopes import BUILTINS, Scope
from approvals.policy.python.values import (
    NONE,
    NOTHING,
    UNKNOWN,
    Call,
    Consumer,
    Doubt,
    Named,
    Table,
    Values,
    collection,
    concatenate,
    elements_of,
    join,
    one,
    order_of,
    sequence,
)
from approvals.policy.report import TooComplex

_RISKY_BUILTINS = {name for name in BUILTINS if names.risk_of(f"builtins.{name}", frozenset())}
_QUOTING = (ord("r"), ord("a"))
# A module used without its import fails when run, but it still shows what the code intends.
_IMPLIED_MODULES = {
    **name_tables.ALIASES,
    **{name: name for name in ("os", "sys", "subprocess", "shutil", "socket", "pickle", "urllib")},
    "get_ipython": "IPython.get_ipython",
}


def evaluate(scope: Scope, node: ast.expr) -> Values:
    """Never empty."""
    program = scope.program
    program.report.steps_left -= 1
    # Half of all expressions are a plain variable or a plain string, so these come first.
    if type(node) is ast.Name:
        name = node.id
        values = scope.names.get(name)
        if values and not (
            name in _RISKY_BUILTINS
            or scope.shared
            or program.has_doubts
            or program.watches.being_read
        ):
            return values
    elif type(node) is ast.Constant:
        value = node.value
        if type(value) is str and value.isascii() and "/" not in value:
            return frozenset((value,))
    try:
        handler = _HANDLERS[type(node)]
    except KeyError:
        raise TooComplex from None
    return handler(scope, node) or UNKNOWN


def feed(scope: Scope, node: ast.expr, consumer: Consumer | None) -> Values:
    """Evaluate what the consumer will use up. An iterator made right here ends with it."""
    if consumer is None or not isinstance(node, ast.Call | ast.GeneratorExp):
        return evaluate(scope, node)
    scope.program.report.steps_left -= 1
    if isinstance(node, ast.Call):
        return _call(scope, node, consumer) or UNKNOWN
    return _generator(scope, node, consumer)


def _use_up(scope: Scope, node: ast.expr) -> Values:
    consumer = Consumer()
    values = feed(scope, node, consumer)
    consumer.is_done = True
    return values


def _constant(scope: Scope, node: ast.Constant) -> Values:
    value = node.value
    if isinstance(value, str):
        if "/" in value:
            scope.program.files.note_text(value)
        return one(patterns.literal(value))
    if isinstance(value, bytes):
        return one(value.decode("latin-1"))
    if value is None or (isinstance(value, int) and value.bit_length() < 64):
        return one(value)
    return UNKNOWN


def _name(scope: Scope, node: ast.Name) -> Values:
    name = node.id
    values = scope.lookup(name)
    if name in _RISKY_BUILTINS and (values is None or BUILTINS[name] <= values):
        scope.program.report.line = node.lineno
        attributes.named(scope, f"builtins.{name}")
    if values is not None:
        return _without_doubts(scope, node, values) if scope.program.has_doubts else values
    if name in _IMPLIED_MODULES:
        scope.program.report.line = node.lineno
        return attributes.named(scope, _IMPLIED_MODULES[name])
    if name in BUILTINS or not scope.program.starred or name.startswith("__"):
        return BUILTINS.get(name, UNKNOWN)
    scope.program.report.line = node.lineno
    return attributes.attribute(scope, frozenset(map(Named, scope.program.starred)), name)


def _without_doubts(scope: Scope, node: ast.Name, values: Values) -> Values:
    doubts = {value for value in values if isinstance(value, Doubt)}
    for doubt in doubts:
        scope.program.report.line = node.lineno
        scope.program.report.flag(doubt.category, doubt.description)
    return join([values - doubts]) if doubts else values


def _attribute(scope: Scope, node: ast.Attribute) -> Values:
    owners = evaluate(scope, node.value)
    scope.program.report.line = node.end_lineno or node.lineno
    return attributes.attribute(scope, owners, node.attr)


def _call(scope: Scope, node: ast.Call, consumer: Consumer | None = None) -> Values:
    callee, arguments, keywords = node.func, node.args, node.keywords
    if len(arguments) == 2 and not keywords and _sets_default_variable(scope, callee):
        environment.set_variable(scope, arguments[0], evaluate(scope, arguments[1]))
        return one(patterns.OPAQUE)
    callees = evaluate(scope, callee)
    report = scope.program.report
    if callees is UNKNOWN and not arguments and not keywords:
        report.line = callee.end_lineno or node.lineno
        return UNKNOWN
    call = Call([], {}, NOTHING, NOTHING, consumer)
    taker = None if callees is UNKNOWN else lazy.consumer_of_arguments(callees, consumer)
    for argument in arguments:
        if type(argument) is ast.Starred or call.starred:
            _spread(scope, call, argument)
        else:
            values = feed(scope, argument, taker) if taker else evaluate(scope, argument)
            call.positional.append(values)
    for keyword in keywords:
        if (name := keyword.arg) is None:
            containers.spread_keywords(call, evaluate(scope, keyword.value))
        else:
            call.keywords[name] = evaluate(scope, keyword.value)
    report.line = callee.end_lineno or node.lineno
    if (count := len(call.positional) + len(call.keywords)) > 8:
        report.spend(count)
    result = calls.invoke(scope, callees, call)
    if taker and taker is not consumer:
        taker.is_done = True
    return result


def _spread(scope: Scope, call: Call, argument: ast.expr) -> None:
    """`*values`, or an argument that comes after some whose number is not known."""
    if not isinstance(argument, ast.Starred):
        call.starred = join([call.starred, evaluate(scope, argument)])
        return
    values = _use_up(scope, argument.value)
    if not call.starred and (order := order_of(values)) is not None:
        call.positional.extend(order)
    else:
        call.starred = join([call.starred, elements_of(values)])


def _sets_default_variable(scope: Scope, callee: ast.expr) -> bool:
    return (
        isinstance(callee, ast.Attribute)
        and callee.attr == "setdefault"
        and environment.is_environ(scope, callee.value)
    )


def _subscript(scope: Scope, node: ast.Subscript) -> Values:
    holders = evaluate(scope, node.value)
    if type(node.slice) is not ast.Slice:
        return containers.item(scope, holders, evaluate(scope, node.slice))
    bounds = (node.slice.lower, node.slice.upper, node.slice.step)
    return containers.sliced(holders, [evaluate(scope, b) if b else NONE for b in bounds])


def _display(scope: Scope, node: ast.List | ast.Tuple | ast.Set) -> Values:
    parts = [evaluate(scope, element) for element in node.elts]
    if isinstance(node, ast.Set) or ast.Starred in map(type, node.elts):
        return collection(join(parts))
    return sequence(parts)


def _dict(scope: Scope, node: ast.Dict) -> Values:
    table = Table()
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            containers.update(scope, table, evaluate(scope, value))
        else:
            containers.put(scope, table, evaluate(scope, key), evaluate(scope, value))
    return one(table)


def _generator(scope: Scope, node: ast.GeneratorExp, consumer: Consumer | None = None) -> Values:
    source = feed(scope, node.generators[0].iter, consumer)  # the one part that Python runs now
    return lazy.follow(scope, lambda: _go_through(scope, node, source), [source], consumer)


def _comprehension(scope: Scope, node: ast.ListComp | ast.SetComp | ast.DictComp) -> Values:
    consumer = Consumer()
    values = _go_through(scope, node, feed(scope, node.generators[0].iter, consumer))
    consumer.is_done = True
    return values


def _go_through(
    scope: Scope, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp, first: Values
) -> Values:
    inner = scope.child()
    inner.is_comprehension = True
    for generator in node.generators:
        source = first if generator is node.generators[0] else evaluate(inner, generator.iter)
        statements.assign(inner, generator.target, elements_of(source))
        for condition in generator.ifs:
            evaluate(inner, condition)
    if not isinstance(node, ast.DictComp):
        return collection(evaluate(inner, node.elt))
    table = Table()
    containers.put(scope, table, evaluate(inner, node.key), evaluate(inner, node.value))
    return one(table)


def _formatted(scope: Scope, node: ast.FormattedValue) -> Values:
    values = evaluate(scope, node.value)
    specs = evaluate(scope, node.format_spec) if node.format_spec else text.NO_SPEC
    return text.formatted(values, specs, quoted=node.conversion in _QUOTING)


def _joined(scope: Scope, node: ast.JoinedStr) -> Values:
    return text.charged(scope, concatenate([evaluate(scope, part) for part in node.values]))


def _binary(scope: Scope, node: ast.BinOp) -> Values:
    # A long sum leans left, so walking down that side keeps the recursion shallow.
    chain = [node]
    while isinstance(chain[-1].left, ast.BinOp):
        chain.append(chain[-1].left)
    values = evaluate(scope, chain[-1].left)
    for link in reversed(chain):
        values = text.operate(scope, link.op, values, evaluate(scope, link.right))
    return values


def _unary(scope: Scope, node: ast.UnaryOp) -> Values:
    values = evaluate(scope, node.operand)
    if isinstance(node.op, ast.USub) and all(isinstance(value, int) for value in values):
        return frozenset(-value for value in values if isinstance(value, int))
    return UNKNOWN


def _compare(scope: Scope, node: ast.Compare) -> Values:
    sides = evaluate(scope, node.left)
    for operator, operand in zip(node.ops, node.comparators, strict=True):
        if not (isinstance(operand, ast.Call) and _asks_if_defined(scope, operator, operand)):
            sides |= evaluate(scope, operand)
    if patterns.NAME in sides and isinstance(node.ops[0], ast.Eq | ast.In):
        scope.program.files.check_search(side for side in sides if isinstance(side, str))
    return UNKNOWN


def _asks_if_defined(scope: Scope, operator: ast.cmpop, operand: ast.Call) -> bool:
    """`"df" in globals()`"""
    match operand:
        case ast.Call(func=ast.Name(id="globals" | "locals" as name), args=[], keywords=[]):
            return isinstance(operator, ast.In | ast.NotIn) and scope.lookup(name) is None
    return False


def _conditional(scope: Scope, node: ast.IfExp) -> Values:
    evaluate(scope, node.test)
    return join([evaluate(scope, node.body), evaluate(scope, node.orelse)])


def _walrus(scope: Scope, node: ast.NamedExpr) -> Values:
    values = evaluate(scope, node.value)
    while scope.is_comprehension and scope.parent is not None:
        scope = scope.parent
    scope.open_branch()
    scope.bind(node.target.id, values)
    scope.close_branch()
    return values


def _yield(scope: Scope, node: ast.Yield | ast.YieldFrom) -> Values:
    if isinstance(node, ast.YieldFrom):
        values = elements_of(_use_up(scope, node.value))
    else:
        values = NONE if node.value is None else evaluate(scope, node.value)
    scope.yielded = join([scope.yielded, values])
    return UNKNOWN


def _slice(scope: Scope, node: ast.Slice) -> Values:
    for bound in filter(None, (node.lower, node.upper, node.step)):
        evaluate(scope, bound)
    return UNKNOWN


_HANDLERS: dict[type[ast.expr], Callable[[Scope, Any], Values]] = {
    ast.Constant: _constant,
    ast.Name: _name,
    ast.Attribute: _attribute,
    ast.Call: _call,
    ast.GeneratorExp: _generator,
    ast.Subscript: _subscript,
    ast.Slice: _slice,
    ast.Dict: _dict,
    ast.JoinedStr: _joined,
    ast.FormattedValue: _formatted,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.Compare: _compare,
    ast.IfExp: _conditional,
    ast.NamedExpr: _walrus,
    ast.BoolOp: lambda scope, node: join([evaluate(scope, value) for value in node.values]),
    ast.Await: lambda scope, node: _use_up(scope, node.value),
    ast.Starred: lambda scope, node: elements_of(_use_up(scope, node.value)),
    ast.Lambda: lambda scope, node: one(functions.function_of(scope, node)),
    **dict.fromkeys([ast.List, ast.Tuple, ast.Set], _display),
    **dict.fromkeys([ast.ListComp, ast.SetComp, ast.DictComp], _comprehension),
    **dict.fromkeys([ast.Yield, ast.YieldFrom], _yield),
}
