"""The code's own functions and classes. A function is read again at each call."""

import ast

from approvals.policy.common.report import TooComplex
from approvals.policy.patterns import UNUSED
from approvals.policy.python.engine import containers, lazy
from approvals.policy.python.model.kinds import Class, Instance, Named, Partial, Table
from approvals.policy.python.model.scopes import Function, Program, Scope
from approvals.policy.python.model.sets import collection, elements_of, join, sequence
from approvals.policy.python.model.values import NONE, NOTHING, UNKNOWN, Call, Consumer, Values, one

ANY_ARGUMENTS = Call(starred=UNKNOWN, double_starred=UNKNOWN)

MAX_ANCESTORS = 20

NAMED_TUPLE = Named("typing.NamedTuple")
_ENUMS = {Named("enum.Enum"), Named("enum.StrEnum")}
# Operators make more objects of their class. The operators of those are left to `read_the_rest`.
_MAX_DEPTH = 2
_CALLED_IN_SIGHT = ("__init__", "__post_init__", "__new__", "__call__")
_PASSIVE_BASES = ("abc.", "builtins.", "enum.", "typing.")
_GIVE_AN_ITERATOR = ("__iter__", "__aiter__")
_GIVE_AN_ELEMENT = ("__next__", "__anext__", "__getitem__")


def run(scope: Scope, function: Function, call: Call) -> Values:
    if not lazy.is_suspended(function):
        return _run(scope, function, call)
    given = [one(function), *call.everything()]
    return lazy.follow(scope, lambda: _run(scope, function, call), given, call.consumer)


def _run(scope: Scope, function: Function, call: Call) -> Values:
    program = scope.program
    if program.stack.count(function) >= 2:
        # Deeper recursion is not followed, so what it is given is lost sight of.
        return scope.escape_arguments(call)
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
            inner.returned = program.interpreter.evaluate(inner, function.node.body)
        else:
            program.interpreter.execute(inner, function.node.body)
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
                function.scope.escape(result)
    for callback in dict.fromkeys(program.callbacks):
        _run(callback.scope, callback, ANY_ARGUMENTS)


def instantiate(scope: Scope, of: Class, call: Call) -> Values:
    instance = of.example = Instance(of)
    if initialiser := member_of(scope, instance, "__init__"):
        scope.invoke(initialiser, call)
    elif of.fields:
        _note_fields(instance, call)
        call_special(scope, instance, "__post_init__")
    else:
        scope.escape_arguments(call)
    _follow_special_methods(scope, instance)
    # `__new__` may give another object, or fill this one with something else.
    return UNKNOWN | {instance} if inherited(of, "__new__") else one(instance)


def call_special(scope: Scope, instance: Instance, name: str) -> Values:
    method = member_of(scope, instance, name)
    return scope.invoke(method, Call()) if method else NOTHING


def member_of(scope: Scope, owner: Instance | Class, name: str) -> Values:
    """An attribute of the code's own class or its instance. Empty if it has none."""
    of = owner.of if isinstance(owner, Instance) else owner
    found = [owner.members.get(name, NOTHING)] if isinstance(owner, Instance) else []
    for value in inherited(of, name):
        if not isinstance(value, Function) or value.binding == "staticmethod":
            found.append(one(value))
        elif value.binding == "classmethod":
            found.append(one(Partial(one(value), Call([one(of)]))))
        elif isinstance(owner, Class):
            found.append(one(value))
        elif value.binding == "property":
            found.append(run(scope, value, Call([one(owner)])))
        else:
            found.append(one(Partial(one(value), Call([one(owner)]))))
    return join(found)


def inherited(of: Class, name: str) -> Values:
    return join(ancestor.members.get(name, NOTHING) for ancestor in ancestry(of, until=name))


def ancestry(of: Class, until: str = "") -> list[Class]:
    found = [of]
    for ancestor in found:
        if until not in ancestor.members:
            found.extend(b for b in ancestor.bases if isinstance(b, Class) and b not in found)
        if len(found) > MAX_ANCESTORS:
            raise TooComplex
    return found


def note_choices(of: Class) -> None:
    """What looping over an enumeration gives. One with methods may compute its values."""
    values = join(v for name, v in of.members.items() if not name.startswith("_"))
    has_methods = any(isinstance(v, Function) for v in join(of.members.values()))
    if of.bases & _ENUMS and not has_methods and all(isinstance(v, str) for v in values):
        of.choices = values


def _note_fields(instance: Instance, call: Call) -> None:
    fields = instance.of.fields
    for position, name in enumerate(fields):
        instance.members[name] = call.get(position, name)
    if NAMED_TUPLE in instance.of.bases and all(instance.members.values()):
        instance.order = [instance.members[name] for name in fields]


def _follow_special_methods(scope: Scope, instance: Instance) -> None:
    """Read `__iter__` and its like now, and again whenever the object or a name in them changes."""
    depth = scope.program.special_depth
    for name, method in _methods_of(scope, instance.of) if depth < _MAX_DEPTH else ():
        if not depth or len(method.node.args.args) < 2 or name in _GIVE_AN_ELEMENT:
            _follow_one(scope, instance, name, method)


def _methods_of(scope: Scope, of: Class) -> list[tuple[str, Function]]:
    ancestors = ancestry(of)
    scope.program.report.spend(sum(len(each.members) + len(each.bases) for each in ancestors) // 8)
    # A library may call any method of a child of its own class, as `Thread` calls `run`.
    has_library_base = any(
        isinstance(base, Named) and not base.name.startswith(_PASSIVE_BASES)
        for ancestor in ancestors
        for base in ancestor.bases
    )
    return [
        (name, member)
        for ancestor in ancestors
        for name, members in ancestor.members.items()
        if name not in _CALLED_IN_SIGHT and (has_library_base or name.endswith("__"))
        for member in members
        if isinstance(member, Function) and member.binding == "method"
    ]


def _follow_one(scope: Scope, instance: Instance, name: str, method: Function) -> None:
    program, depth = scope.program, scope.program.special_depth + 1

    def read() -> Values:
        # Its other arguments are left to `read_the_rest`, which must still see it as unread.
        call = Call([one(instance)], {}, one(UNUSED), one(UNUSED), Consumer(is_done=True))
        outer, was_read = program.special_depth, method.was_read
        program.special_depth = depth
        try:
            result = run(scope, method, call)
        finally:
            program.special_depth, method.was_read = outer, was_read
        if name in _GIVE_AN_ITERATOR:
            _note_elements(scope, instance, elements_of(result))
        elif name in _GIVE_AN_ELEMENT:
            _note_elements(scope, instance, result)
        return NOTHING

    lazy.follow(scope, read, [one(instance)], None)


def _note_elements(scope: Scope, instance: Instance, elements: Values) -> None:
    if not elements <= instance.elements:
        instance.elements = join([instance.elements, elements])
        if instance.escaped:
            scope.escape(elements)
        scope.program.checks += 1  # so that a loop over it goes round again
        scope.program.watches.note_change(instance)
