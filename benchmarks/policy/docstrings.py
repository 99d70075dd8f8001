"""The examples in libraries' docstrings: ordinary code that people wrote for another purpose."""

import ast
import doctest
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks.policy.labelled import Snippet
from sandbox.blocks import Block, Language

LIBRARIES = ("pandas", "numpy", "matplotlib", "scipy", "sklearn")

# The libraries' examples take these for granted.
_IMPORTS = "import numpy as np, pandas as pd, matplotlib.pyplot as plt\n"


def examples(library: str) -> list[Snippet]:
    """One snippet for each docstring. Empty if the library is not installed."""
    spec = find_spec(library)
    if spec is None or spec.origin is None:
        return []
    root = Path(spec.origin).parent
    by_code = {
        code: f"{path.relative_to(root.parent)}:{line}"
        for path in sorted(root.rglob("*.py"))
        if "tests" not in path.relative_to(root).parts
        for line, code in _examples_in(path.read_text(encoding="utf-8"))
    }
    return [
        Snippet(place, "ordinary", Block(Language.PYTHON, _IMPORTS + code))
        for code, place in by_code.items()
    ]


def _examples_in(source: str) -> Iterator[tuple[int, str]]:
    if ">>> " not in source:
        return
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and ">>> " in node.value:
            try:
                code = "".join(e.source for e in doctest.DocTestParser().get_examples(node.value))
                with warnings.catch_warnings(action="ignore"):
                    compile(code, "example", "exec")
            except (ValueError, SyntaxError):
                continue  # a template, or a sketch that is not Python
            if code:
                yield node.lineno, code
