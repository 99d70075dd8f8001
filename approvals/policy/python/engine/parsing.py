"""Turns source into a tree, and refuses it if the sandbox's Python would."""

import ast
import re
import threading
import unicodedata
import warnings
from itertools import pairwise

from approvals.policy.common.report import Report, TooComplex
from approvals.policy.findings import Category
from approvals.policy.patterns import quote

GRAMMAR = (3, 11)
# CPython takes quadratic time over f-strings and dotted imports, and in parts of its compiler.
MAX_FIELDS_TIMES_LENGTH = 200_000_000
MAX_COMPILED_CHARACTERS = 100_000

_FILENAME = "<code>"
_ENDLESS_NAME = re.compile(r"\.(?:[\s\\]*+\w++[\s\\]*+\.){99}[\s\\]*+\w")
_CODING = re.compile(r"[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")
# CPython 3.11 keeps the depth count of its tree builder in state that threads share.
_PARSER = threading.Lock()

# Without these, a short statement can fail to compile only by repeating a keyword argument.
_TELLING = (
    *("def", "class", "lambda", "return", "yield", "await", "async"),
    *("break", "continue", "try", "with", "match", "*", ":=", "__debug__"),
)
# With these, one statement bears on another, or lines are not as they are counted here.
_FAR_REACHING = ("global", "nonlocal", "__future__", "\r")
_MAX_PLAIN_LINES = 20  # the compiler refuses blocks nested deeper
_MAX_PLAIN_CHARACTERS = 500
_STRAY_EQUALS = re.compile(r"\n[ \t\f]*=")
# Searched for backwards, because a pattern that starts with a fixed character is fast.
_NAME_BEFORE_EQUALS = re.compile(r"=\s*([0-9A-Za-z_]*)")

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
            _compile(tree, code, may_await=may_await)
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


def _compile(tree: ast.Module, code: str, *, may_await: bool) -> None:
    """Finds the errors that the parser lets through, such as a `return` outside a function."""
    # Compiling is slow, so statements that cannot fail are left out.
    if _has_separate_statements(code):
        lines = code.split("\n")
        telling = [word for word in _TELLING if word in code]
        tree = ast.Module([s for s in tree.body if not _is_plain(s, lines, telling)], [])
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if may_await else 0
    compile(tree, _FILENAME, "exec", flags, dont_inherit=True)


def _has_separate_statements(code: str) -> bool:
    if any(word in code for word in _FAR_REACHING) or _STRAY_EQUALS.search(code):
        return False
    return unicodedata.is_normalized("NFKC", code)


def _is_plain(statement: ast.stmt, lines: list[str], telling: list[str]) -> bool:
    first, last = statement.lineno, statement.end_lineno
    text = lines[first - 1] if first == last else "\n".join(lines[first - 1 : last])
    if len(text) > _MAX_PLAIN_CHARACTERS or (last or first) - first >= _MAX_PLAIN_LINES:
        return False
    if type(statement) is ast.FunctionDef and _has_plain_signature(statement):
        text = text.removeprefix("def")
        telling = [word for word in telling if word != "return"]
    for word in telling:
        if word in text:
            return False
    if text.count("=") < 2:
        return True
    assigned = _NAME_BEFORE_EQUALS.findall(text[::-1])
    return len(assigned) == len(set(assigned))


def _has_plain_signature(function: ast.FunctionDef) -> bool:
    names = [each.arg for each in (*function.args.posonlyargs, *function.args.args)]
    return not function.decorator_list and len(names) == len(set(names))
