"""Methods such as `__iter__`, which Python or a library calls with no call in sight."""

from approvals.policy.patterns import UNUSED
from approvals.policy.python import attributes, functions, lazy
from approvals.policy.python.scopes import Scope
from approvals.policy.python.values import (
    NOTHING,
    Call,
    Class,
    Consumer,
    Function,
    Instance,
    Named,
    Values,
    elements_of,
    join,
    one,
)

# Operators make more objects of their class. The operators of those are left to `read_the_rest`.
_MAX_DEPTH = 2
_CALLED_IN_SIGHT = ("__init__", "__post_init__", "__new__", "__call__")
_PASSIVE_BASES = ("abc.", "builtins.", "enum.", "typing.")
_GIVE_AN_ITERATOR = ("__iter__", "__aiter__")
_GIVE_AN_ELEMENT = ("__next__", "__anext__", "__getitem__")


def follow(scope: Scope, instance: Instance) -> None:
    """Read them for this object now, and again whenever it or a name that they use changes."""
    depth = scope.program.special_depth
    for name, method in _methods_of(scope, instance.of) if depth < _MAX_DEPTH else ():
        if not depth or len(method.node.args.args) < 2 or name in _GIVE_AN_ELEMENT:
            _follow_one(scope, instance, name, method)


def _methods_of(scope: Scope, of: Class) -> list[tuple[str, Function]]:
    ancestors = attributes.ancestry(of)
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
            result = functions.run(scope, method, call)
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
            functions.escape(scope, elements)
        scope.program.checks += 1  # so that a loop over it goes round again
        scope.program.watches.note_change(instance)
