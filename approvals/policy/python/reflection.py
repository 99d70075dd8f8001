"""`getattr` and its relatives, which are ordinary only when the name is known."""

from approvals.policy import patterns
from approvals.policy.findings import Category
from approvals.policy.python import attributes, calls, functions, names
from approvals.policy.python.scopes import Scope
from approvals.policy.python.values import (
    NOTHING,
    UNKNOWN,
    Call,
    Class,
    Instance,
    Module,
    Named,
    Values,
    join,
    one,
    text_of,
)


def _known_names(scope: Scope, candidates: Values, owners: Values) -> list[str]:
    scope.program.checks += 1
    texts = [text_of(value) for value in candidates - {patterns.UNUSED}]
    known = [text for text in texts if patterns.is_known(text)]
    if len(known) < len(texts):
        # Going through the fields of the code's own object reaches nothing but those fields.
        is_own = all(isinstance(owner, Instance) for owner in owners)
        if is_own and not any(patterns.OPAQUE in text or "__" in text for text in texts):
            functions.escape(scope, owners)
        else:
            message = "Looks up an attribute whose name is only known at run time."
            scope.program.report.flag(Category.DYNAMIC_CODE, message)
    return known


def get_attribute(scope: Scope, call: Call) -> Values:
    owners = call.get(0) or UNKNOWN
    known = _known_names(scope, call.get(1), owners)
    found = [attributes.attribute(scope, owners, name) for name in known]
    return join([*found, call.get(2), UNKNOWN if len(known) < len(call.get(1)) else NOTHING])


def set_attribute(scope: Scope, call: Call) -> Values:
    owners = call.get(0) or UNKNOWN
    for name in _known_names(scope, call.get(1), owners):
        attributes.store(scope, owners, name, call.get(2))
    functions.escape(scope, call.get(2))
    return UNKNOWN


def variables(scope: Scope, call: Call) -> Values:
    owners = call.get(0)
    if not call.positional or any(isinstance(owner, Named | Module) for owner in owners):
        scope.program.report.flag(Category.DYNAMIC_CODE, names.INTERNALS.sentence("Uses", "vars"))
        return UNKNOWN
    return functions.escape_arguments(scope, call)


def attribute_getter(scope: Scope, call: Call) -> Values:
    for dotted in _known_names(scope, join(call.everything()), UNKNOWN):
        for name in dotted.split("."):
            functions.escape(scope, attributes.attribute(scope, UNKNOWN, name))
    return UNKNOWN


def method_caller(scope: Scope, call: Call) -> Values:
    for name in _known_names(scope, call.get(0), UNKNOWN):
        method = attributes.attribute(scope, UNKNOWN, name)
        calls.invoke(scope, method, call.with_positional(call.positional[1:]))
    return UNKNOWN


def parent_of_self(scope: Scope) -> Values:
    """`super()`: the same object, with its methods looked up from the base classes on."""
    function = scope.function
    if function is None or function.owner is None or not function.node.args.args:
        return UNKNOWN
    above = Class(function.owner.bases, {})
    selves = scope.lookup(function.node.args.args[0].arg) or UNKNOWN
    return join(
        one(Instance(above, s.members)) if isinstance(s, Instance) else UNKNOWN for s in selves
    )
