"""Sends each call to whatever knows its effect. Any other call loses sight of its arguments."""

import re
from collections.abc import Callable

from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, OPAQUE, UNUSED, quote
from approvals.policy.python.engine import (
    attributes,
    containers,
    file_calls,
    functions,
    lazy,
    names,
    registry,
    text,
)
from approvals.policy.python.model.kinds import (
    Class,
    FilePath,
    Handle,
    Instance,
    Items,
    Method,
    Named,
    Partial,
    Sealed,
    Table,
)
from approvals.policy.python.model.scopes import Function, Module, Scope
from approvals.policy.python.model.sets import bounded, join
from approvals.policy.python.model.values import NOTHING, SOMETHING, UNKNOWN, Call, Values, one

_INERT = frozenset({str, int, bool})
# A method taken from its class, whose first argument is then the receiver.
_UNBOUND_METHOD = re.compile(r"(?!from|cwd$|home$)\w+")


def invoke(scope: Scope, callees: Values, call: Call) -> Values:
    if callees is UNKNOWN:
        return escape_arguments(scope, call)
    scope.program.report.spend(len(callees) * (1 + len(call.positional) // 8))
    if len(callees) == 1:
        (callee,) = callees
        return bounded(_invoke(scope, callee, call)) or UNKNOWN
    return join([_invoke(scope, callee, call) for callee in callees]) or UNKNOWN


def _invoke(scope: Scope, callee: object, call: Call) -> Values:
    if type(callee) is Method:
        if callee.receiver is None:
            return call_untraced_method(scope, callee.name, call)
        return _call_method(scope, callee.receiver, callee.name, call)
    if type(callee) is Named:
        if not lazy.is_iterator(name := callee.name):
            return _call_named(scope, name, call)
        return lazy.follow(
            scope,
            lambda: _call_named(scope, name, call),
            call.everything(),
            call.consumer,
            looks_inside=name not in registry.PASSING_ON,
        )
    if isinstance(callee, Function):
        return functions.run(scope, callee, call)
    if isinstance(callee, Class):
        return functions.instantiate(scope, callee, call)
    if isinstance(callee, Partial):
        first = callee.call
        merged = Call(
            first.positional + call.positional,
            first.keywords | call.keywords,
            first.starred | call.starred,
            first.double_starred | call.double_starred,
            call.consumer,
        )
        return invoke(scope, callee.function, merged)
    if isinstance(callee, Instance) and (method := functions.member_of(scope, callee, "__call__")):
        return invoke(scope, method, call)
    escape_arguments(scope, call)
    return one(UNUSED) if callee == UNUSED else UNKNOWN


def _call_named(scope: Scope, name: str, call: Call) -> Values:
    if rule := registry.CHECKED_CALLS.get(name) or registry.CALLS.get(name):
        return _apply(rule, scope, call)
    if risk := names.risk_of(name, scope.program.inspection.extra_modules):
        attributes.flag_name(scope, risk, "Uses", name)
        return UNKNOWN
    root, last = name.partition(".")[0], name.rpartition(".")[2]
    if as_receiver := _unbound(name):
        method = attributes.attribute(scope, as_receiver(call.get(0) or UNKNOWN), last)
        return invoke(scope, method, call.with_positional(call.positional[1:]))
    if row := file_calls.row_for(name):
        result = file_calls.apply(scope, row, call)
        escape_arguments(scope, call)
        return result
    if root not in names.STANDARD_LIBRARY:
        for check in registry.CHECKED_FAMILIES.matching(name) + registry.FAMILIES.matching(name):
            call = check(scope, call) or call
        file_calls.check_unlisted(scope, last, call, is_unfamiliar=root not in registry.LIBRARIES)
    escape_arguments(scope, call)
    return one(OPAQUE) if last in registry.DECODERS else UNKNOWN


def _apply(rule: registry.CallRule, scope: Scope, call: Call) -> Values:
    result = rule(scope, call)
    return escape_arguments(scope, call) if result is None else result


def _unbound(name: str) -> Callable[[Values], Values] | None:
    owner, _, method = name.rpartition(".")
    rows = registry.CLASSES.matching(owner)
    return rows[0] if rows and _UNBOUND_METHOD.fullmatch(method) else None


def _call_method(scope: Scope, receiver: object, name: str, call: Call) -> Values:
    if isinstance(receiver, str):
        result = text.call_method(scope, receiver, name, call)
        if not result:
            escape_arguments(scope, call)
        return result or (one(UNUSED) if UNUSED in receiver else UNKNOWN)
    if isinstance(receiver, FilePath):
        return registry.OBJECTS["path"](scope, receiver, name, call)
    if isinstance(receiver, Items):
        return containers.call_list_method(scope, receiver, name, call)
    if isinstance(receiver, Table):
        return containers.call_dict_method(scope, receiver, name, call)
    if isinstance(receiver, Handle | Sealed) and receiver.kind:
        return registry.OBJECTS[receiver.kind](scope, receiver, name, call)
    return call_untraced_method(scope, name, call)


def call_untraced_method(scope: Scope, name: str, call: Call) -> Values:
    """The receiver is unknown, so the method's name has to say what it does."""
    if name in registry.FILE_METHODS:
        escape_arguments(scope, call)
        return file_calls.apply(scope, registry.FILE_METHODS[name], call)
    if name in registry.PATH_METHODS:
        return _call_method(scope, FilePath(DATA), name, call)
    rule = registry.METHODS.get(name)
    return _apply(rule, scope, call) if rule else escape_arguments(scope, call)


def escape_arguments(scope: Scope, call: Call) -> Values:
    for values in (*call.positional, *call.keywords.values(), call.starred, call.double_starred):
        for value in values:
            if value is not SOMETHING and type(value) not in _INERT:
                escape(scope, values)
                break
    return UNKNOWN


def escape(scope: Scope, values: Values) -> None:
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
            scope.flag(Category.DYNAMIC_CODE, message)
        elif isinstance(value, Sealed):
            message = f"Passes {value.description} on, so its uses cannot be traced."
            scope.flag(Category.DYNAMIC_CODE, message)
        elif isinstance(value, Function | Partial):
            _escape_callback(scope, value)
        elif isinstance(value, Named | Method) and _needs_its_arguments(value):
            invoke(scope, one(value), Call(starred=UNKNOWN))


def _needs_its_arguments(callee: Named | Method) -> bool:
    """Whether the call is harmless only for some arguments."""
    name = callee.name
    if isinstance(callee, Method):
        is_column = callee.receiver is None and name in registry.COLUMNS
        return not is_column and not isinstance(callee.receiver, str | Items | Table)
    is_checked = name in registry.CHECKED_CALLS or registry.CHECKED_FAMILIES.matching(name)
    return bool(is_checked or file_calls.row_for(name) or _unbound(name))


def _escape_callback(scope: Scope, callback: Function | Partial) -> None:
    program = scope.program
    if isinstance(callback, Function) and program.stack.count(callback) >= 2:
        return
    call = functions.ANY_ARGUMENTS if isinstance(callback, Function) else Call(starred=UNKNOWN)

    def read() -> Values:
        checks = program.checks
        escape(scope, invoke(scope, one(callback), call) - {callback})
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
        escape(scope, functions.instantiate(scope, holder, Call(starred=UNKNOWN)))
    else:
        _escape_members(scope, holder)


def _escape_members(scope: Scope, holder: Instance) -> None:
    for values in [holder.elements, *holder.members.values()]:
        escape(scope, values)
    loose = scope.program.loose_methods
    for ancestor in functions.ancestry(holder.of):
        for name in list(ancestor.members):
            if name == "__call__":
                escape(scope, functions.member_of(scope, holder, name))
            elif not name.startswith("__") and len(loose.get(name, ())) < 4:
                member = functions.member_of(scope, holder, name)
                loose[name] = loose.get(name, NOTHING) | member
