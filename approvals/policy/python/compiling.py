"""Finds the errors that the parser lets through, such as a `return` outside a function."""

import ast
import re
import unicodedata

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


def check(tree: ast.Module, code: str, filename: str, *, may_await: bool) -> None:
    """Raises SyntaxError. Compiling is slow, so statements that cannot fail are left out."""
    if _has_separate_statements(code):
        lines = code.split("\n")
        telling = [word for word in _TELLING if word in code]
        tree = ast.Module([s for s in tree.body if not _is_plain(s, lines, telling)], [])
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if may_await else 0
    compile(tree, filename, "exec", flags, dont_inherit=True)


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
