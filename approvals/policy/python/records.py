"""Named tuples, dataclasses and enumerations, whose fields often hold paths."""

from approvals.policy import patterns
from approvals.policy.python import functions
from approvals.policy.python.scopes import Scope
from approvals.policy.python.values import (
    Call,
    Class,
    Function,
    Instance,
    Named,
    Values,
    join,
    one,
    order_of,
    text_of,
)

_NAMED_TUPLE = Named("typing.NamedTuple")
_ENUMS = {Named("enum.Enum"), Named("enum.StrEnum")}


def named_tuple(scope: Scope, call: Call) -> Values:
    """`collections.namedtuple`, if its fields are spelt out and have no defaults."""
    given = call.get(1, "field_names")
    words = order_of(given) or [given]
    if call.keywords.keys() - {"typename", "field_names"} or any(len(w) != 1 for w in words):
        return functions.escape_arguments(scope, call)
    text = " ".join(text_of(*word) for word in words)
    if not patterns.is_known(text):
        return functions.escape_arguments(scope, call)
    return one(Class(one(_NAMED_TUPLE), {}, text.replace(",", " ").split()))


def note_fields(instance: Instance, call: Call) -> None:
    fields = instance.of.fields
    for position, name in enumerate(fields):
        instance.members[name] = call.get(position, name)
    if _NAMED_TUPLE in instance.of.bases and all(instance.members.values()):
        instance.order = [instance.members[name] for name in fields]


def replaced(scope: Scope, call: Call) -> Values:
    """`dataclasses.replace`, which calls the class again."""
    found = []
    for old in call.get(0):
        if isinstance(old, Instance) and not old.escaped and not call.double_starred:
            kept = {name: values for name, values in old.members.items() if values}
            found.append(functions.instantiate(scope, old.of, Call([], kept | call.keywords)))
        else:
            found.append(functions.escape_arguments(scope, call))
    return join(found)


def note_choices(of: Class) -> None:
    """What looping over an enumeration gives. One with methods may compute its values."""
    values = join(v for name, v in of.members.items() if not name.startswith("_"))
    has_methods = any(isinstance(v, Function) for v in join(of.members.values()))
    if of.bases & _ENUMS and not has_methods and all(isinstance(v, str) for v in values):
        of.choices = values
