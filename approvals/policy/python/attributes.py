"""Reading and setting attributes."""

from functools import lru_cache

from approvals.policy.findings import Category
from approvals.policy.patterns import UNUSED, quote
from approvals.policy.python import calls, destructive_calls, functions, name_tables, names, paths
from approvals.policy.python.scopes import Scope
from approvals.policy.python.values import (
    NOTHING,
    UNKNOWN,
    Call,
    Class,
    FilePath,
    Function,
    Handle,
    Instance,
    Items,
    Method,
    Module,
    Named,
    Partial,
    Sealed,
    Table,
    Values,
    join,
    one,
    sequence,
)
from approvals.policy.report import TooComplex

MAX_ANCESTORS = 20

_SETTINGS = ("pandas.options.", "matplotlib.", "plotly.io.", "sys.stdout", "sys.stderr")
# They give Pillow's images, which cannot be told from a figure once they have been worked on.
_IMAGE_LIBRARIES = ("PIL", "wordcloud", "pdfplumber")
# A styled table holds the Jinja environment that pandas renders it with.
_STYLER_INTERNALS = ("env", "loader")
_TOLD_BY_CONTEXT = {"show", "style", *_STYLER_INTERNALS}
_STREAMS = {"sys.stdin", "sys.stdout", "sys.stderr"}


def named(scope: Scope, name: str, verb: str = "Uses") -> Values:
    """A library's object. Naming a risky one is the finding, whether or not it is called here."""
    program = scope.program
    if risk := names.risk_of(name, program.inspection.extra_modules):
        runs_unread = f"{name}.".startswith(name_tables.FIND_THEIR_OWN_CODE)
        program.report.flag(risk.category, risk.sentence(verb, name), runs_unread=runs_unread)
        is_followed = name in names.LAUNCHERS or name in destructive_calls.JUDGING
        # One finding is enough for an unknown module, but a risky one is marked at each use.
        if risk is names.NOT_LISTED or (verb == "Uses" and not is_followed):
            return UNKNOWN
    if name.startswith(_IMAGE_LIBRARIES):
        program.has_images = True
    elif name.startswith("pandas.") and ".style" in name:
        program.has_styled_tables = True
    if name in name_tables.CONSTANTS:
        return one(name_tables.CONSTANTS[name])
    if name in _STREAMS:
        return one(Handle())
    if name == "sys.argv":
        # Code that reads an argument it was not given stops there, so the rest are harmless.
        given = [one(scope.outermost().file), *program.arguments]
        return sequence(given + [one(UNUSED)] * (4 - len(given)))
    return one(Named(name, names.is_module(name)))


@lru_cache(maxsize=4096)
def _plain_member(parent: str, attribute: str, extra_modules: frozenset[str]) -> Values:
    """Such as `pandas.concat`, whose mention has no effect and no finding. Otherwise empty."""
    name = names.member(parent, attribute)
    is_special = (
        "__" in attribute
        or name.startswith((*_IMAGE_LIBRARIES, "sys."))
        or ".style" in name
        or name in name_tables.CONSTANTS
    )
    if is_special or names.risk_of(name, extra_modules):
        return NOTHING
    return one(Named(name, names.is_module(name)))


def attribute(scope: Scope, owners: Values, name: str) -> Values:
    if owners is UNKNOWN and "__" not in name and name not in names.TELLING_ATTRIBUTES:
        if name in _TOLD_BY_CONTEXT or scope.program.loose_methods:
            return _untraced(scope, name)
        return calls.WATCHED_METHODS.get(name, UNKNOWN)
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
        is_location = name in ("__file__", "__path__")
        return (
            one("/usr/lib/python") if is_location else named(scope, names.member(owner.name, name))
        )
    if isinstance(owner, Sealed):
        return _of_sealed(scope, owner, name)
    if risk := names.risk_of_attribute(name):
        scope.program.report.flag(risk.category, risk.sentence("Uses", name))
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
        return member_of(scope, owner, name) or _untraced(scope, name)
    if isinstance(owner, Module):
        return _of_module(scope, owner, name)
    return NOTHING if owner is None else _untraced(scope, name)


def _of_module(scope: Scope, module: Module, name: str) -> Values:
    if name not in module.scope.names and name not in ("__name__", "__doc__"):
        message = f"Uses {quote(name)}, which was not found in {quote(module.path)}."
        scope.program.report.flag(Category.UNRECOGNISED, message)
    return module.scope.lookup(name) or UNKNOWN


def _of_sealed(scope: Scope, owner: Sealed, name: str) -> Values:
    if name in owner.methods:
        return one(Method(owner, name))
    message = f"Uses {quote(name)} of {owner.description}, which can run code."
    scope.program.report.flag(Category.DYNAMIC_CODE, message)
    return UNKNOWN


def _of_unused(scope: Scope, name: str) -> Values:
    """An argument that nobody passes may be a path or a data frame as easily as a string."""
    if name in paths.TELLING_METHODS:
        return paths.attribute(FilePath(UNUSED), name)
    is_watched = name in calls.WATCHED_METHODS or name in _TOLD_BY_CONTEXT
    return _untraced(scope, name) if is_watched else one(UNUSED)


def _untraced(scope: Scope, name: str) -> Values:
    if name == "show" and scope.program.has_images:
        scope.program.report.flag(Category.PROCESS, "May show an image, which starts a viewer.")
    elif name == "style":
        scope.program.has_styled_tables = True
    elif name in _STYLER_INTERNALS and scope.program.has_styled_tables:
        message = f"Uses {quote(name)}, which may be the template engine of a styled table."
        scope.program.report.flag(Category.DYNAMIC_CODE, message)
    found = calls.WATCHED_METHODS.get(name, UNKNOWN)
    loose = scope.program.loose_methods.get(name)
    return found | loose if loose else found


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
            found.append(functions.run(scope, value, Call([one(owner)])))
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


def store(scope: Scope, owners: Values, name: str, values: Values) -> None:
    report = scope.program.report
    if name.startswith("__") and name not in ("__name__", "__doc__") and name.endswith("__"):
        report.flag(Category.DYNAMIC_CODE, names.INTERNALS.sentence("Sets", name))
    for owner in owners:
        if isinstance(owner, Sealed):
            report.flag(Category.DYNAMIC_CODE, f"Changes {owner.description}, which can run code.")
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
        elif isinstance(owner, Named) and not f"{owner.name}.{name}".startswith(_SETTINGS):
            message = f"Replaces {quote(f'{owner.name}.{name}')}, a part of a library."
            report.flag(Category.DYNAMIC_CODE, message)
        functions.escape(scope, values)
