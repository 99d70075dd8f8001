"""Turns source into a tree with the grammar of the sandbox's Python."""

import ast
import re
import threading
import unicodedata
import warnings
from itertools import pairwise

from approvals.policy.findings import Category
from approvals.policy.patterns import quote
from approvals.policy.python import compiling
from approvals.policy.report import Report, TooComplex

GRAMMAR = (3, 11)
# CPython takes quadratic time over f-strings and dotted imports, and in parts of its compiler.
MAX_FIELDS_TIMES_LENGTH = 200_000_000
MAX_COMPILED_CHARACTERS = 100_000

_FILENAME = "<code>"
_ENDLESS_NAME = re.compile(r"\.(?:[\s\\]*+\w++[\s\\]*+\.){99}[\s\\]*+\w")
_CODING = re.compile(r"[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")
# CPython 3.11 keeps the depth count of its tree builder in state that threads share.
_PARSER = threading.Lock()

# An agent's invalid escape sequences do not belong in the console's log.
warnings.filterwarnings("ignore", module=_FILENAME)


def parse(report: Report, code: str, *, may_await: bool = False) -> ast.Module:
    """Raises SyntaxError for code that Python would refuse to start."""
    for report.line, line in enumerate(code.split("\n", 2)[:2], start=1):
        coding = _CODING.match(line)
        if coding and not re.fullmatch(r"utf[-_]?8", coding[1], re.IGNORECASE):
            message = f"Declares the encoding {quote(coding[1])}, so it may not run as it reads."
            report.flag(Category.HIDDEN_TEXT, message)
    report.line = 1
    if "\0" in code:
        raise SyntaxError("source code cannot contain null bytes")
    if _would_stall_the_parser(code):
        raise TooComplex
    with _PARSER:
        tree = ast.parse(code, _FILENAME, feature_version=GRAMMAR)
        if len(code) <= MAX_COMPILED_CHARACTERS:
            compiling.check(tree, code, _FILENAME, may_await=may_await)
    if not code.isascii() and not unicodedata.is_normalized("NFKC", code):
        _check_disguised_names(report, tree, code)
    return tree


def _would_stall_the_parser(code: str) -> bool:
    if _ENDLESS_NAME.search(code):
        return True
    if code.count("{") * len(code) <= MAX_FIELDS_TIMES_LENGTH:
        return False
    # An f-string lies within one line, or between triple quotes.
    plain = re.sub(r"\\[^{]", "__", code)
    spans = plain.split("\n")
    for quotes in ('"""', "'''"):
        pieces = pairwise(plain.split(quotes))
        spans += [inside for before, inside in pieces if "f" in before[-2:].lower()]
    return sum(span.count("{") * len(span) for span in spans) > MAX_FIELDS_TIMES_LENGTH


def parse_expression(text: str) -> ast.Module | None:
    """For the small languages inside strings, which are Python with a few extras."""
    if _would_stall_the_parser(text):
        raise TooComplex
    try:
        with _PARSER:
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
            report.spend(len(line) // 20)
            if name.isascii() and name not in line and name in unicodedata.normalize("NFKC", line):
                report.line = last
                report.flag(Category.HIDDEN_TEXT, f"Spells {quote(name)} with look-alike letters.")
