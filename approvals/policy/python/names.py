"""Judges a dotted name against the allowlist."""

import re
import sys
from dataclasses import dataclass
from functools import lru_cache

from approvals.policy.findings import Category
from approvals.policy.patterns import quote
from approvals.policy.python import extra_libraries
from approvals.policy.python import name_tables as tables
from approvals.policy.wordlists import expand


@dataclass(frozen=True)
class Risk:
    category: Category
    reason: str

    def sentence(self, verb: str, name: str) -> str:
        return f"{verb} {quote(name.removeprefix('builtins.'))}, which {self.reason}."


MAX_NAME_LENGTH = 200
NOT_LISTED = Risk(Category.UNRECOGNISED, "is not on the allowlist")
INTERNALS = Risk(Category.DYNAMIC_CODE, "reaches into the interpreter")
LIBRARIES = expand(tables.LIBRARIES)
STANDARD_LIBRARY = sys.stdlib_module_names
HARMLESS_DUNDERS = expand(tables.HARMLESS_DUNDERS)
LAUNCHERS = expand(tables.LAUNCHERS)

_EXTRAS = expand(extra_libraries.NAMES)
_DOUBTFUL = re.compile(extra_libraries.DOUBTFUL)
_RULES: dict[str, Risk | None] = {
    **dict.fromkeys(LIBRARIES | _EXTRAS | expand(tables.ORDINARY)),
    **dict.fromkeys(expand(tables.CLOSED), NOT_LISTED),
    **{
        name: Risk(category, reason)
        for category, reason, names in tables.RISKS
        for name in expand(names)
    },
}
_WILDCARDS = [(name[:-1], risk) for name, risk in _RULES.items() if name.endswith("*")]
# Modules that may be imported for the sake of the ordinary names inside them.
_PARENTS = frozenset(
    name.rsplit(".", depth)[0]
    for name, risk in _RULES.items()
    if risk is None
    for depth in range(1, name.count(".") + 1)
)
_REASONS = {category: reason for category, reason, _ in reversed(tables.RISKS)}
_TELLING = {
    name: INTERNALS if category is Category.DYNAMIC_CODE else Risk(category, _REASONS[category])
    for category, names in tables.TELLING_ATTRIBUTES.items()
    for name in names.split()
}
TELLING_ATTRIBUTES = frozenset(_TELLING)
_REEXPORTED = {
    **{name: name for name in sys.stdlib_module_names - expand(tables.OWN_NAMES)},
    **{name: name for name in ("matplotlib", "numpy", "pandas")},
    **tables.ALIASES,
}
# A file that a run left never answers to these names: the workspace comes last on the path.
INSTALLED = frozenset(
    {*sys.stdlib_module_names, *LIBRARIES, "requests", "urllib3", "joblib", "cloudpickle"}
    | {"pip", "setuptools", "pkg_resources", *tables.OTHER_INSTALLED.split()}
)


def member(parent: str, attribute: str) -> str:
    """The name of an attribute, seeing through modules that a library has itself imported."""
    name = f"{parent}.{attribute}"
    if name in _RULES or name in _PARENTS or parent in ("builtins", attribute):
        return name
    if attribute == "Path" and not parent.startswith(("matplotlib.pa", "zipfile")):
        return "pathlib.Path"
    if attribute == "io" and parent not in LIBRARIES:
        return "io"
    return _REEXPORTED.get(attribute, name)


def is_open(name: str) -> bool:
    """Whether the names inside are ordinary unless listed, rather than the other way round."""
    return _listed_risk(name.split(".")) is None


def is_module(name: str) -> bool:
    """Whether it holds risky names, which could be reached unseen if it were passed on."""
    return "." not in name or name == "os.path" or (name in _PARENTS and not is_open(name))


@lru_cache(maxsize=4096)
def risk_of(name: str, extra_modules: frozenset[str]) -> Risk | None:
    if name in _PARENTS:
        return None
    if len(name) > MAX_NAME_LENGTH:
        return NOT_LISTED
    parts = name.split(".")
    risk = _listed_risk(parts)
    if risk is not None and risk is not NOT_LISTED:
        return risk
    if len(parts) > 1 and (telling := risk_of_attribute(parts[-1])):
        return telling
    if parts[-1] in ("__dict__", "__class__"):
        return INTERNALS
    if any(".".join(parts[:end]) in extra_modules for end in range(1, len(parts) + 1)):
        return None
    if any(module.startswith(name + ".") for module in extra_modules):
        return None
    if parts[-1] in ("__version__", "__name__") and ".".join(parts[:-1]) in _PARENTS:
        return None
    if any(part.startswith("_") and not part.endswith("__") for part in parts):
        return NOT_LISTED
    return risk


def risk_of_attribute(attribute: str) -> Risk | None:
    if attribute.startswith("__") and attribute.endswith("__"):
        return None if attribute in HARMLESS_DUNDERS else INTERNALS
    return _TELLING.get(attribute)


def _listed_risk(parts: list[str]) -> Risk | None:
    for end in range(len(parts), 0, -1):
        prefix = ".".join(parts[:end])
        if prefix in _EXTRAS and any(map(_DOUBTFUL.search, parts[end:])):
            return NOT_LISTED
        if prefix in _RULES:
            return _RULES[prefix]
        for start, risk in _WILDCARDS:
            if prefix.startswith(start):
                return risk
    return NOT_LISTED
