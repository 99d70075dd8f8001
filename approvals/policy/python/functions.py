"""The code's own functions and classes. A function is read again at each call."""

import ast

from approvals.policy.findings import Category
from approvals.policy.patterns import UNUSED, quote
from approvals.policy.python import (
    attributes,
    calls,
    containers,
    expressions,
    lazy,
    name_tables,
    records,
    special_methods,
    statements,
)
from approvals.policy.python.scopes import Program, Scope
from approvals.policy.python.values import (
    NONE,
    NOTHING,
    SOMETHING,
    UNKNOWN,
    Call,
    Class,
    Consumer,
    Function,
    Instance,
    Items,
    Method,
    Module,
    Named,
    Partial,
    Sealed,
    Table,
    Values,
    collection,
    join,
    one,
    sequence,
)
from approvals.policy.wordlists import expand

TRANSPARENT = expand(name_tables.TRANSPARENT_DECORATORS)
_BINDINGS = {
    "builtins.staticmethod": "staticmethod",
    "builtins.classmethod": "classmethod",
    "builtins.property": "property",
    "functools.cached_property": "property",
}
_INERT = frozenset({str, int, bool})
_ANY_ARGUMENTS = Call(starred=UNKNOWN, double_starred=UNKNOWN)


def define(scope: Scope, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
    decorators = [expressions.evaluate(scope, decorator) for decorator in node.decorator_list]
    made = _class_of(scope, node) if isinstance(node, ast.ClassDef) else function_of(scope, node)
    values = one(made)
    for decorator in reversed(decorators):
        name = next((d.name for d in decorator if isinstance(d, Named) and len(decorator) == 1), "")
        if name in _BINDINGS and isinstance(made, Function):
            made.binding = _BINDINGS[name]
        else:
            values = calls.invoke(scope, decorator, Call([values]))
    scope.bind(node.name, values)


def function_of(
    scope: Scope, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
) -> Function:
    signature = node.args
    positional = signature.posonlyargs + signature.args
    pairs = [
        *zip(reversed(positional), reversed(signature.defaults), strict=False),
        *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
    ]
    defaults = {p.arg: expressions.evaluate(scope, default) for p, default in pairs if default}
    if not isinstance(node, ast.Lambda):
        parameters = [*positional, *signature.kwonlyargs, signature.vararg, signature.kwarg]
        for annotation in filter(None, [node.returns, *(p.annotation for p in parameters if p)]):
            expressions.evaluate(scope, annotation)
    enclosing = scope
    while enclosing.is_class and enclosing.parent is not None:
        enclosing = enclosing.parent
    function = Function(node, enclosing, scope.program.report.origin, defaults)
    scope.program.functions.append(function)
    return function


def _class_of(scope: Scope, node: ast.ClassDef) -> Class:
    bases = join(expressions.evaluate(scope, base) for base in node.bases)
    escape(scope, frozenset(base for base in bases if not isinstance(base, Class)))
    for keyword in node.keywords:
        escape(scope, expressions.evaluate(scope, keyword.value))
    body = scope.child()
    body.is_class = True
    known_functions = len(scope.program.functions)
    statements.execute_all(body, node.body)
    annotated = [line.target for line in node.body if isinstance(line, ast.AnnAssign)]
    fields = [name for base in bases if isinstance(base, Class) for name in base.fields]
    fields += [target.id for target in annotated if isinstance(target, ast.Name)]
    made = Class(bases, body.names, list(dict.fromkeys(fields)))
    records.note_choices(made)
    for function in scope.program.functions[known_functions:]:
        function.owner = function.owner or made
    return made


def instantiate(scope: Scope, of: Class, call: Call) -> Values:
    instance = of.example = Instance(of)
    if initialiser := attributes.member_of(scope, instance, "__init__"):
        calls.invoke(scope, initialiser, call)
    elif of.fields:
        records.note_fields(instance, call)
        call_special(scope, instance, "__post_init__")
    else:
        escape_arguments(scope, call)
    special_methods.follow(scope, instance)
    # `__new__` may give another object, or fill this one with something else.
    return UNKNOWN | {instance} if attributes.inherited(of, "__new__") else one(instance)


def call_special(scope: Scope, instance: Instance, name: str) -> Values:
    method = attributes.member_of(scope, instance, name)
    return calls.invoke(scope, method, Call()) if method else NOTHING


def run(scope: Scope, function: Function, call: Call) -> Values:
    if not lazy.is_suspended(function):
        return _run(scope, function, call)
    given = [one(function), *call.everything()]
    return lazy.follow(scope, lambda: _run(scope, function, call), given, call.consumer)


def _run(scope: Scope, function: Function, call: Call) -> Values:
    program = scope.program
    if program.stack.count(function) >= 2:
        # Deeper recursion is not followed, so what it is given is lost sight of.
        escape_arguments(scope, call)
        return UNKNOWN
    key = (function, *call.keywords, *call.everything())
    if key in program.quiet_calls:
        return program.quiet_calls[key]

    function.was_read = True
    inner = function.scope.child(function)
    _bind_parameters(inner, function, call)
    checks = program.checks
    program.report.spend(5)
    program.stack.append(function)
    with program.report.inside(function.origin):
        if isinstance(function.node, ast.Lambda):
            inner.returned = expressions.evaluate(inner, function.node.body)
        else:
            statements.execute_all(inner, function.node.body)
    program.stack.pop()
    program.files.statement += 1

    result = collection(inner.yielded) if inner.yielded else inner.returned or NONE
    if not program.stack:
        program.quiet_calls.clear()
    elif program.checks == checks:
        program.quiet_calls[key] = result
    return result


def _bind_parameters(inner: Scope, function: Function, call: Call) -> None:
    signature = function.node.args
    positional = signature.posonlyargs + signature.args
    places: list[tuple[int | None, ast.arg]] = [*enumerate(positional)]
    places += [(None, parameter) for parameter in signature.kwonlyargs]
    for position, parameter in places:
        name = parameter.arg
        given = call.get(position, name)
        if name not in call.keywords and (position is None or position >= len(call.positional)):
            given |= function.defaults.get(name, NOTHING)
        inner.names[name] = given or UNKNOWN
    if signature.vararg:
        extra = call.positional[len(positional) :]
        rest = collection(join([*extra, call.starred])) if call.starred else sequence(extra)
        inner.names[signature.vararg.arg] = rest
    if signature.kwarg:
        table = Table()
        for name in call.keywords.keys() - {parameter.arg for _, parameter in places}:
            containers.put(inner, table, one(name), call.keywords[name])
        if call.double_starred:
            containers.put(inner, table, UNKNOWN, call.double_starred)
        inner.names[signature.kwarg.arg] = one(table)


def escape_arguments(scope: Scope, call: Call) -> Values:
    for values in (*call.positional, *call.keywords.values(), call.starred, call.double_starred):
        for value in values:
            if value is not SOMETHING and type(value) not in _INERT:
                escape(scope, values)
                break
    return UNKNOWN


def escape(scope: Scope, values: Values) -> None:
    """Give up following these values. Whatever is callable may then get any argument."""
    for value in values:
        if value is SOMETHING or type(value) in _INERT:
            continue
        if isinstance(value, (Items, Table, Instance, Class)):
            if not value.escaped:
                value.escaped = True
                _escape_contents(scope, value)
        elif isinstance(value, Module) or (isinstance(value, Named) and value.is_module):
            name = value.path if isinstance(value, Module) else value.name
            message = f"Passes the module {quote(name)} on, so its uses cannot be traced."
            scope.program.report.flag(Category.DYNAMIC_CODE, message)
        elif isinstance(value, Sealed):
            message = f"Passes {value.description} on, so its uses cannot be traced."
            scope.program.report.flag(Category.DYNAMIC_CODE, message)
        elif isinstance(value, Function | Partial):
            _escape_callback(scope, value)
        elif isinstance(value, Named | Method) and calls.needs_its_arguments(value):
            calls.invoke(scope, one(value), Call(starred=UNKNOWN))


def _escape_callback(scope: Scope, callback: Function | Partial) -> None:
    program = scope.program
    if isinstance(callback, Function) and program.stack.count(callback) >= 2:
        return
    call = _ANY_ARGUMENTS if isinstance(callback, Function) else Call(starred=UNKNOWN)

    def read() -> Values:
        checks = program.checks
        escape(scope, calls.invoke(scope, one(callback), call) - {callback})
        if isinstance(callback, Function) and program.checks != checks:
            program.callbacks.append(callback)
        return NOTHING

    # Whoever has it may keep it, and call it at any later line.
    lazy.follow(scope, read, [one(callback)], None)


def _escape_contents(scope: Scope, holder: Items | Table | Instance | Class) -> None:
    if isinstance(holder, Items):
        escape(scope, holder.elements)
    elif isinstance(holder, Table):
        escape(scope, holder.elements | holder.keys)
    elif isinstance(holder, Class):
        escape(scope, instantiate(scope, holder, Call(starred=UNKNOWN)))
    else:
        _escape_members(scope, holder)


def _escape_members(scope: Scope, holder: Instance) -> None:
    for values in [holder.elements, *holder.members.values()]:
        escape(scope, values)
    loose = scope.program.loose_methods
    for ancestor in attributes.ancestry(holder.of):
        for name in list(ancestor.members):
            if name == "__call__":
                escape(scope, attributes.member_of(scope, holder, name))
            elif not name.startswith("__") and len(loose.get(name, ())) < 4:
                member = attributes.member_of(scope, holder, name)
                loose[name] = loose.get(name, NOTHING) | member


def read_the_rest(program: Program) -> None:
    """Read the functions that nothing was seen to call, and callbacks with the final globals."""
    for function in program.functions:
        if function.was_read:
            continue
        owner = function.owner
        name = getattr(function.node, "name", "__lambda__")
        # Python and libraries call special methods, and those of their own classes' children.
        called_unseen = owner is not None and (
            bool(owner.bases) or (name.startswith("__") and name != "__init__")
        )
        anything = UNKNOWN if called_unseen else one(UNUSED)
        call = Call(starred=anything, double_starred=anything, consumer=Consumer(is_done=True))
        if owner is not None and function.binding in ("method", "property"):
            owner.example = owner.example or Instance(owner, dict.fromkeys(owner.fields, anything))
            call.positional.append(one(owner.example))
        result = run(function.scope, function, call)
        if called_unseen:
            with program.report.inside(function.origin):
                program.report.line = function.node.lineno
                escape(function.scope, result)
    for callback in dict.fromkeys(program.callbacks):
        _run(callback.scope, callback, _ANY_ARGUMENTS)
