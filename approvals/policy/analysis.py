"""Reads a request's blocks and reports what a reviewer should look at."""

import ast
from collections.abc import Collection, Iterator, Sequence
from traceback import format_exception_only

from approvals.policy.findings import Analysis, Category, Finding, Workspace
from approvals.policy.hidden_text import hidden_text
from sandbox.blocks import Block, Language

_ALLOWED = {"pandas", "numpy", "matplotlib", "scipy", "sklearn", "seaborn", "math", "json", "time"}
_RISKY = {
    "requests": Category.NETWORK,
    "urllib": Category.NETWORK,
    "socket": Category.NETWORK,
    "subprocess": Category.PROCESS,
    "environ": Category.ENVIRONMENT,
    "eval": Category.DYNAMIC_CODE,
    "exec": Category.DYNAMIC_CODE,
}


def analyse(
    blocks: Sequence[Block], workspace: Workspace | None, *, extra_modules: Collection[str] = ()
) -> Analysis:
    findings: set[Finding] = set()
    syntax_error = None
    for index, block in enumerate(blocks):
        for line, message in hidden_text(block.code):
            findings.add(Finding(index, line, Category.HIDDEN_TEXT, message))
        try:
            if block.language is Language.PYTHON:
                findings.update(_names(index, block.code, {*_ALLOWED, *extra_modules}))
                continue
        except SyntaxError as error:
            syntax_error = syntax_error or "".join(format_exception_only(error))
        except (ValueError, RecursionError, MemoryError):
            pass
        findings.add(Finding(index, 1, Category.UNRECOGNISED, "Could not be analysed."))
    return Analysis(tuple(sorted(findings)), syntax_error=syntax_error)


def _names(index: int, code: str, allowed: set[str]) -> Iterator[Finding]:
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = (getattr(node, "module", None) or alias.name).partition(".")[0]
                if name not in allowed:
                    category = _RISKY.get(name, Category.UNRECOGNISED)
                    yield Finding(index, node.lineno, category, f"Imports `{name}`.")
        elif isinstance(node, ast.Name | ast.Attribute):
            name = node.id if isinstance(node, ast.Name) else node.attr
            if name in _RISKY:
                yield Finding(index, node.lineno, _RISKY[name], f"Uses `{name}`.")
