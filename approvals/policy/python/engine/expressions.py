"""Works out what an expression may be, judging every name and call on the way."""

import ast
from collections.abc import Callable
from typing import Any

from approvals.policy import patterns
from approvals.policy.common import variables
from approvals.policy.common.report import TooComplex
from approvals.policy.python.engine import attributes, containers, lazy, names, registry, text
from approvals.policy.python.engine.calls import invoke
from approvals.policy.python.model.kinds import Doubt, Instance, Items, Named, Table
from approvals.policy.python.model.scopes import BUILTINS, Function, Scope
from approvals.policy.python.model.sets import collection, elements_of, join, order_of, sequence
from approvals.policy.python.model.texts import concatenate, text_of
from approvals.policy.python.model.values import NONE, NOTHING, UNKNOWN, Call, Consumer, Values, one

_QUOTING = (ord("r"), ord("a"))
_OS = one(Named("os", is_module=True))


def evaluate(scope: Scope, node: ast.expr) -> Values:
    """Never empty."""
    program = scope.program
    program.report.steps_left -= 1
    # Half of all expressions are a plain variable or a plain string, so these come first.
    if type(node) is ast.Name:
        name = node.id
        values = scope.names.get(name)
        if values and not (
            name in names.RISKY_BUILTINS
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
    if name in names.RISKY_BUILTINS and (values is None or BUILTINS[name] <= values):
        scope.program.report.line = node.lineno
        attributes.named(scope, f"builtins.{name}")
    if values is not None:
        return _without_doubts(scope, node, values) if scope.program.has_doubts else values
    if name in registry.IMPLIED:
        scope.program.report.line = node.lineno
        return attributes.named(scope, registry.IMPLIED[name])
    if name in BUILTINS or not scope.program.starred or name.startswith("__"):
        return BUILTINS.get(name, UNKNOWN)
    scope.program.report.line = node.lineno
    return attributes.attribute(scope, frozenset(map(Named, scope.program.starred)), name)


def _without_doubts(scope: Scope, node: ast.Name, values: Values) -> Values:
    doubts = {value for value in values if isinstance(value, Doubt)}
    for doubt in doubts:
        scope.program.report.line = node.lineno
        scope.flag(doubt.category, doubt.description)
    return join([values - doubts]) if doubts else values


def _attribute(scope: Scope, node: ast.Attribute) -> Values:
    owners = evaluate(scope, node.value)
    scope.program.report.line = node.end_lineno or node.lineno
    return attributes.attribute(scope, owners, node.attr)


def _call(scope: Scope, node: ast.Call, consumer: Consumer | None = None) -> Values:
    callee, arguments, keywords = node.func, node.args, node.keywords
    if len(arguments) == 2 and not keywords and _sets_default_variable(scope, callee):
        _set_variable(scope, arguments[0], evaluate(scope, arguments[1]))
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
    result = invoke(scope, callees, call)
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
        and _is_environ(scope, callee.value)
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
        assign(inner, generator.target, elements_of(source))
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


def function_of(
    scope: Scope, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
) -> Function:
    signature = node.args
    positional = signature.posonlyargs + signature.args
    pairs = [
        *zip(reversed(positional), reversed(signature.defaults), strict=False),
        *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
    ]
    defaults = {p.arg: evaluate(scope, default) for p, default in pairs if default}
    if not isinstance(node, ast.Lambda):
        parameters = [*positional, *signature.kwonlyargs, signature.vararg, signature.kwarg]
        for annotation in filter(None, [node.returns, *(p.annotation for p in parameters if p)]):
            evaluate(scope, annotation)
    enclosing = scope
    while enclosing.is_class and enclosing.parent is not None:
        enclosing = enclosing.parent
    function = Function(node, enclosing, scope.program.report.origin, defaults)
    scope.program.functions.append(function)
    return function


def assign(scope: Scope, target: ast.expr, values: Values) -> None:
    if type(target) is ast.Name:
        scope.bind(target.id, values)
    elif type(target) is ast.Subscript and _is_environ(scope, target.value):
        _set_variable(scope, target.slice, values)
    elif type(target) is ast.Subscript:
        holders = evaluate(scope, target.value)
        if isinstance(target.slice, ast.Slice):
            values = elements_of(values)
        containers.store(scope, holders, evaluate(scope, target.slice), values)
    elif isinstance(target, ast.Tuple | ast.List):
        starred = any(isinstance(element, ast.Starred) for element in target.elts)
        for index, element in enumerate(target.elts):
            part = elements_of(values) if starred else _unpack(values, index, len(target.elts))
            assign(scope, element, part)
    elif isinstance(target, ast.Starred):
        assign(scope, target.value, collection(values))
    elif isinstance(target, ast.Attribute):
        attributes.store(scope, evaluate(scope, target.value), target.attr, values)


def _unpack(values: Values, index: int, count: int) -> Values:
    return join(
        value.order[index]
        if isinstance(value, Items | Instance) and value.order and len(value.order) == count
        else elements_of(one(value))
        for value in values
    )


def _is_environ(scope: Scope, node: ast.expr) -> bool:
    if type(node) is not ast.Attribute or node.attr != "environ":
        return False
    return isinstance(node.value, ast.Name) and scope.lookup(node.value.id) == _OS


def _set_variable(scope: Scope, key: ast.expr, values: Values) -> None:
    """`os.environ["MPLBACKEND"] = "Agg"` and its like: the one ordinary use of the environment."""
    keys = evaluate(scope, key)
    scope.program.checks += 1
    scope.program.report.spend(len(keys) * len(values))
    if not all(variables.is_harmless(text_of(k), text_of(v)) for k in keys for v in values):
        attributes.named(scope, "os.environ")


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
    ast.Lambda: lambda scope, node: one(function_of(scope, node)),
    **dict.fromkeys([ast.List, ast.Tuple, ast.Set], _display),
    **dict.fromkeys([ast.ListComp, ast.SetComp, ast.DictComp], _comprehension),
    **dict.fromkeys([ast.Yield, ast.YieldFrom], _yield),
}
