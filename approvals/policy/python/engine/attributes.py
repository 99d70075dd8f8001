"""Reading and setting attributes."""

from functools import lru_cache

from approvals.policy.findings import Category
from approvals.policy.patterns import UNUSED, quote
from approvals.policy.python.engine import functions, names, registry
from approvals.policy.python.model import paths
from approvals.policy.python.model.kinds import (
    Class,
    FilePath,
    Handle,
    Instance,
    Items,
    Method,
    Named,
    Sealed,
    Table,
)
from approvals.policy.python.model.scopes import Module, Scope
from approvals.policy.python.model.sets import join
from approvals.policy.python.model.values import NOTHING, UNKNOWN, Values, one


def named(scope: Scope, name: str, verb: str = "Uses") -> Values:
    """A library's object. Naming a risky one is the finding, whether or not it is called here."""
    program = scope.program
    if risk := names.risk_of(name, program.inspection.extra_modules):
        flag_name(scope, risk, verb, name)
        is_followed = name in registry.CALLS or name in registry.CHECKED_CALLS
        # One finding is enough for an unknown module, but a risky one is marked at each use.
        if risk is registry.NOT_LISTED or (verb == "Uses" and not is_followed):
            return UNKNOWN
    for rule in registry.MENTIONS.matching(name):
        if values := rule(scope):
            return values
    if name in registry.CONSTANTS:
        return one(registry.CONSTANTS[name])
    return one(Named(name, names.is_module(name)))


def flag_name(scope: Scope, risk: registry.Risk, verb: str, name: str) -> None:
    report, root = scope.program.report, name.partition(".")[0]
    if name in registry.MAY_CALL_PIP:
        report.flag_mention(risk.category, risk.sentence(verb, name))
        return
    runs_unread = root in registry.FIND_THEIR_OWN_CODE
    with report.for_want_of(scope.program.inspection.lack_of_module(root)):
        report.flag(risk.category, risk.sentence(verb, name), runs_unread=runs_unread)


@lru_cache(maxsize=4096)
def _plain_member(parent: str, attribute: str, extra_modules: frozenset[str]) -> Values:
    """Such as `pandas.concat`, whose mention has no effect and no finding. Otherwise empty."""
    name = names.member(parent, attribute)
    is_special = "__" in attribute or name in registry.CONSTANTS or registry.MENTIONS.matching(name)
    if is_special or names.risk_of(name, extra_modules):
        return NOTHING
    return one(Named(name, names.is_module(name)))


def attribute(scope: Scope, owners: Values, name: str) -> Values:
    if owners is UNKNOWN and "__" not in name and name not in names.TELLING_ATTRIBUTES:
        if name in registry.ATTRIBUTES or scope.program.loose_methods:
            return _untraced(scope, name)
        return names.WATCHED_METHODS.get(name, UNKNOWN)
    if len(owners) == 1:
        (owner,) = owners
        if type(owner) is Named and len(name) <= names.MAX_NAME_LENGTH:
            plain = _plain_member(owner.name, name, scope.program.inspection.extra_modules)
            return plain or _attribute_of(scope, owner, name)
        return _attribute_of(scope, owner, name)
    scope.program.report.spend(len(owners))
    return join([_attribute_of(scope, owner, name) for owner in owners])


def _attribute_of(scope: Scope, owner: object, name: str) -> Values:
    if isinstance(owner, Named):
        member = names.member(owner.name, name)
        return one("/usr/lib/python") if name in ("__file__", "__path__") else named(scope, member)
    if isinstance(owner, Sealed):
        return _of_sealed(scope, owner, name)
    if risk := names.risk_of_attribute(name):
        scope.flag(risk.category, risk.sentence("Uses", name))
        return UNKNOWN
    if isinstance(owner, FilePath):
        return paths.attribute(owner, name)
    if owner == UNUSED:
        return _of_unused(scope, name)
    if isinstance(owner, Handle) and name == "name":
        return one(owner.path)
    if isinstance(owner, str | Items | Table | Handle):
        # An enum's `value`, a stream's `buffer` and a cursor's `connection` stand for the whole.
        return one(owner if name in ("value", "buffer", "connection") else Method(owner, name))
    if isinstance(owner, Instance | Class):
        return functions.member_of(scope, owner, name) or _untraced(scope, name)
    if isinstance(owner, Module):
        return _of_module(scope, owner, name)
    return NOTHING if owner is None else _untraced(scope, name)


def _of_module(scope: Scope, module: Module, name: str) -> Values:
    if name not in module.scope.names and name not in ("__name__", "__doc__"):
        message = f"Uses {quote(name)}, which was not found in {quote(module.path)}."
        scope.flag(Category.UNRECOGNISED, message)
    return module.scope.lookup(name) or UNKNOWN


def _of_sealed(scope: Scope, owner: Sealed, name: str) -> Values:
    if name in owner.methods:
        return one(Method(owner, name))
    message = f"Uses {quote(name)} of {owner.description}, which can run code."
    scope.flag(Category.DYNAMIC_CODE, message)
    return UNKNOWN


def _of_unused(scope: Scope, name: str) -> Values:
    """An argument that nobody passes may be a path or a data frame as easily as a string."""
    if name in registry.PATH_METHODS:
        return paths.attribute(FilePath(UNUSED), name)
    is_watched = name in names.WATCHED_METHODS or name in registry.ATTRIBUTES
    return _untraced(scope, name) if is_watched else one(UNUSED)


def _untraced(scope: Scope, name: str) -> Values:
    if rule := registry.ATTRIBUTES.get(name):
        rule(scope, name)
    found = names.WATCHED_METHODS.get(name, UNKNOWN)
    loose = scope.program.loose_methods.get(name)
    return found | loose if loose else found


def store(scope: Scope, owners: Values, name: str, values: Values) -> None:
    settings = tuple(registry.SETTINGS)
    if name.startswith("__") and name not in ("__name__", "__doc__") and name.endswith("__"):
        scope.flag(Category.DYNAMIC_CODE, registry.INTERNALS.sentence("Sets", name))
    for owner in owners:
        if isinstance(owner, Sealed):
            scope.flag(Category.DYNAMIC_CODE, f"Changes {owner.description}, which can run code.")
        elif isinstance(owner, Instance | Class):
            before = owner.members.get(name, NOTHING)
            owner.members[name] = join([before, values])
            if owner.members[name] != before:
                scope.program.watches.note_change(owner)
            if not owner.escaped:
                continue
        elif isinstance(owner, Module):
            owner.scope.replace(name, join([owner.scope.names.get(name, NOTHING), values]))
            continue
        elif isinstance(owner, Named) and not f"{owner.name}.{name}".startswith(settings):
            message = f"Replaces {quote(f'{owner.name}.{name}')}, a part of a library."
            scope.flag(Category.DYNAMIC_CODE, message)
        scope.escape(values)
