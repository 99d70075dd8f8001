"""Judges a dotted name against the allowlist."""

import re
import sys
from functools import lru_cache

from approvals.policy.common.wordlists import expand
from approvals.policy.python.engine import registry
from approvals.policy.python.engine.registry import Risk, Rules
from approvals.policy.python.model.kinds import Method
from approvals.policy.python.model.scopes import BUILTINS
from approvals.policy.python.model.values import Values, one

MAX_NAME_LENGTH = 200
STANDARD_LIBRARY = sys.stdlib_module_names
_HARMLESS_DUNDERS = expand(
    """__name__ __qualname__ __doc__ __version__ __module__ __class__ __dict__ __init__ __new__
    __post_init__ __len__ __iter__ __next__ __contains__ __str__ __repr__ __eq__ __lt__ __hash__
    __enter__ __exit__ __members__ __annotations__ __dataclass_fields__ __slots__ __cause__
    __traceback__ __all__ __add__ __mul__ __array__ __array_interface__ __setitem__
    __array_namespace_info__ __dataframe__ __getitem__ __sizeof__"""
)
# Unvetted libraries have had less scrutiny, so a name that sounds like this is not taken on trust.
_DOUBTFUL = re.compile(
    r"(?i)load|fetch|dataset|pickle|serial|pretrained|parallel|server|^(hub|io|cli|utils?|tests?)$"
)

# `index` fills these. Until then no name is ordinary.
_RULES = Rules[Risk | None]()
_WILDCARDS: list[tuple[str, Risk | None]] = []
_PARENTS: set[str] = set()  # may be imported for the sake of the ordinary names inside them
TELLING_ATTRIBUTES = Rules[Risk]()
RISKY_BUILTINS: set[str] = set()
WATCHED_METHODS = Rules[Values]()
# A file that a run left never answers to these names: the workspace comes last on the path.
INSTALLED: set[str] = set()


def index() -> None:
    """Once all have registered. Raises ValueError if one table would hide another's rule."""
    calls = Rules[object]()
    for table in (registry.CALLS, registry.CHECKED_CALLS, registry.FILE_CALLS):
        calls.update(table)
    ordinary = registry.LIBRARIES | registry.ORDINARY | registry.UNVETTED
    _RULES.update(dict.fromkeys(ordinary | registry.JUDGED_BY_ARGUMENTS))
    _RULES.update(dict.fromkeys(registry.CLOSED, registry.NOT_LISTED))
    for risk in registry.RISKS:
        _RULES.update(dict.fromkeys(risk.names, risk))
        TELLING_ATTRIBUTES.update(dict.fromkeys(risk.attributes, risk))
    for name in sorted(_RULES, key=len, reverse=True):
        if name.endswith("*"):
            _WILDCARDS.append((name[:-1], _RULES[name]))
        if _RULES[name] is None:
            _PARENTS.update(name.rsplit(".", depth)[0] for depth in range(1, name.count(".") + 1))
    if unchecked := registry.JUDGED_BY_ARGUMENTS - registry.CHECKED_CALLS.keys():
        raise ValueError(f"Nothing judges the arguments of {min(unchecked)}.")
    RISKY_BUILTINS.update(name for name in BUILTINS if risk_of(f"builtins.{name}", frozenset()))
    for name in (*registry.METHODS, *registry.FILE_METHODS, *registry.PATH_METHODS):
        WATCHED_METHODS.add(name, one(Method(None, name)))
    INSTALLED.update(STANDARD_LIBRARY, registry.LIBRARIES, registry.INSTALLED)


def member(parent: str, attribute: str) -> str:
    """The name of an attribute, seeing through modules that a library has itself imported."""
    name = f"{parent}.{attribute}"
    if name in _RULES or name in _PARENTS or parent in ("builtins", attribute):
        return name
    is_own = registry.OWN_MEMBERS.get(attribute)
    return name if is_own and is_own(parent) else registry.REEXPORTED.get(attribute, name)


def is_open(name: str) -> bool:
    """Whether the names inside are ordinary unless listed, rather than the other way round."""
    return _listed_risk(name.split(".")) is None


def is_module(name: str) -> bool:
    """Whether it holds risky names, which could be reached unseen if it were passed on."""
    return "." not in name or name == "os.path" or (name in _PARENTS and not is_open(name))


@lru_cache(maxsize=4096)
def risk_of(name: str, extra_modules: frozenset[str]) -> Risk | None:
    if name in _PARENTS or name in registry.JUDGED_BY_ARGUMENTS:
        return None
    if len(name) > MAX_NAME_LENGTH:
        return registry.NOT_LISTED
    parts = name.split(".")
    risk = _listed_risk(parts)
    if risk is not None and risk is not registry.NOT_LISTED:
        return risk
    if len(parts) > 1 and (telling := risk_of_attribute(parts[-1])):
        return telling
    if parts[-1] in ("__dict__", "__class__"):
        return registry.INTERNALS
    if any(".".join(parts[:end]) in extra_modules for end in range(1, len(parts) + 1)):
        return None
    if any(module.startswith(name + ".") for module in extra_modules):
        return None
    if parts[-1] in ("__version__", "__name__") and ".".join(parts[:-1]) in _PARENTS:
        return None
    if any(part.startswith("_") and not part.endswith("__") for part in parts):
        return registry.NOT_LISTED
    return risk


def risk_of_attribute(attribute: str) -> Risk | None:
    if attribute.startswith("__") and attribute.endswith("__"):
        return None if attribute in _HARMLESS_DUNDERS else registry.INTERNALS
    return TELLING_ATTRIBUTES.get(attribute)


def _listed_risk(parts: list[str]) -> Risk | None:
    for end in range(len(parts), 0, -1):
        prefix = ".".join(parts[:end])
        if prefix in registry.UNVETTED and any(map(_DOUBTFUL.search, parts[end:])):
            return registry.NOT_LISTED
        if prefix in _RULES:
            return _RULES[prefix]
        for start, risk in _WILDCARDS:
            if prefix.startswith(start):
                return risk
    return registry.NOT_LISTED
