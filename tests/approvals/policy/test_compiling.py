"""Statements are left out of compilation for speed, but never one that Python would refuse."""

import pytest

from approvals.policy.analysis import analyse
from sandbox.blocks import Block, Language

NESTED = "".join(f"{' ' * depth}for a in b:\n" for depth in range(21)) + " " * 21 + "pass"


@pytest.mark.parametrize(
    "code",
    [
        *("return", "if a:\n    break", "continue", "a = yield", "await a", "nonlocal a"),
        *("f(a=1, a=2)", "f(a=1,\n  a =2)", "f(a=1, a  # b\n  =2)", "f(a=1, \uff41=2)"),
        *("f(\xe9=1, \xe9=2)", "f(a=b==1, a=2)", "f'{g(a=1, a=2)}'", "a = 1\rreturn"),
        *("def f(a, a): pass", "def f(a, /, a): pass", "def f(a, *, a): pass", "lambda a, a: 1"),
        *("@f(a=1, a=2)\ndef g(): pass", "@f(a=1, a=2)\nclass A: pass"),
        *("def f():\n    class A:\n        return", "def f():\n    def g(a, a): pass"),
        *("def f():\n    from a import *", "def f(): pass\nreturn", "def f(a=(yield)): pass"),
        *("*a = b", "a = *b", "[a := 1 for a in b]", "a.__debug__ = 1", "[a async for a in b]"),
        *("a = 1\nglobal a", "from __future__ import division", NESTED),
        "try: pass\nexcept: pass\nexcept A: pass",
        "match a:\n    case b: pass\n    case c: pass",
        "with " + ", ".join("a" * 21) + ": pass",
    ],
)
def test_an_error_that_only_the_compiler_finds_is_reported(code):
    code = f"first = 1\n{code}\nlast = 2\n"
    with pytest.raises(SyntaxError) as refusal:
        compile(code, "<code>", "exec")

    assert refusal.value.msg in analyse([Block(Language.PYTHON, code)], None).syntax_error
