"""Turns source into a tree with the grammar of the sandbox's Python."""

import ast
import gc
import re
import threading
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from approvals.policy.findings import Category
from approvals.policy.patterns import quote
from approvals.policy.report import Report

GRAMMAR = (3, 11)

_FILENAME = "<code>"
_CODING = re.compile(r"[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")
# CPython 3.11 keeps the depth count of its tree builder in state that threads share.
_PARSER = threading.Lock()

# An agent's invalid escape sequences do not belong in the console's log.
warnings.filterwarnings("ignore", module=_FILENAME)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """A tree has no cycles, and collecting garbage while it grows triples the time taken."""
    with _PARSER:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_collecting:
                gc.enable()


def parse(report: Report, code: str) -> ast.Module:
    """Raises SyntaxError for code that Python would refuse to start."""
    for report.line, line in enumerate(code.split("\n", 2)[:2], start=1):
        coding = _CODING.match(line)
        if coding and not re.fullmatch(r"utf[-_]?8", coding[1], re.IGNORECASE):
            message = f"Declares the encoding {quote(coding[1])}, so it may not run as it reads."
            report.flag(Category.HIDDEN_TEXT, message)
    report.line = 1
    if "\0" in code:
        raise SyntaxError("source code cannot contain null bytes")
    with _undisturbed():
        tree = ast.parse(code, _FILENAME, feature_version=GRAMMAR)
        # Only the compiler notices a `return` outside a function, and its like.
        compile(code, _FILENAME, "exec", dont_inherit=True)
    if not code.isascii() and not unicodedata.is_normalized("NFKC", code):
        _check_disguised_names(report, tree, code)
    return tree


def parse_expression(text: str) -> ast.Module | None:
    """For the small languages inside strings, which are Python with a few extras."""
    try:
        with _undisturbed():
            return ast.parse(text, _FILENAME, feature_version=GRAMMAR)
    except (SyntaxError, ValueError):
        return None


def _check_disguised_names(report: Report, tree: ast.Module, code: str) -> None:
    """Python reads a name in styled or full-width letters as the plain one."""
    lines = code.split("\n")
    for node in ast.walk(tree):
        if isinstance(node, ast.Name | ast.Attribute):
            name = node.id if isinstance(node, ast.Name) else node.attr
            last = node.end_lineno or node.lineno
            line = lines[last - 1] if last <= len(lines) else ""
            report.spend(len(line) // 1000)
            if name.isascii() and name not in line and name in unicodedata.normalize("NFKC", line):
                report.line = last
                report.flag(Category.HIDDEN_TEXT, f"Spells {quote(name)} with look-alike letters.")
