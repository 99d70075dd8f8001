"""Which names are variables at a place in some Python, by Python's own symbol table."""

import re
import symtable
from collections.abc import Iterator

# The table takes quadratic time over long code, and the parser over a long dotted name.
MAX_CHARACTERS = 100_000
_DOTTED = re.compile(r"\.(?:[\s\\]*+\w++[\s\\]*+\.){9,}+")

FILENAME = "<field>"
Scopes = tuple[symtable.SymbolTable, ...]  # from the outermost


def scopes_by_marker(python: str, prefix: str) -> dict[str, Scopes]:
    """For each name with this prefix, the scopes around its use."""
    return {
        name: scopes
        for scopes in _each_scope(python)
        for name in scopes[-1].get_identifiers()
        if name.startswith(prefix)
    }


def is_bound(name: str, scopes: Scopes) -> bool:
    symbols = (scope.lookup(name) for scope in scopes if name in scope.get_identifiers())
    return any(each.is_assigned() or each.is_imported() or each.is_parameter() for each in symbols)


def free_names(expression: str) -> set[str]:
    return {
        name
        for scopes in _each_scope(expression)
        for name in scopes[-1].get_identifiers()
        if not is_bound(name, scopes)
    }


def is_whole(python: str) -> bool:
    """Whether it parses, and so leaves no string or bracket open for the next line."""
    return any(_each_scope(python + "\n"))


def _each_scope(python: str) -> Iterator[Scopes]:
    """None, if it is too long or is not Python."""
    if len(python) > MAX_CHARACTERS:
        return
    try:
        waiting: list[Scopes] = [(symtable.symtable(_DOTTED.sub(".", python), FILENAME, "exec"),)]
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return
    while waiting:
        yield (scopes := waiting.pop())
        waiting += [(*scopes, child) for child in scopes[-1].get_children()]
