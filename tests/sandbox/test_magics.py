"""The translation of IPython's lines. Nothing here is run."""

import ast
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox.magics import MAX_ESCAPES, translate

PIECES = [*"'\"#()\\\n\r\f!%?=x1 ", "'''", '"""', "\r\n", "\\\n", "\\\r\n", "%x", "!x", "%%x", "x?"]


def is_python(code):
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except SyntaxError:
        return False
    return True


@pytest.mark.parametrize(
    "code",
    [
        "x = (7\n%y\n!= 1)",
        "x = 7 \\\r\n%y",
        "x = 'a\\\r\n!ls'",
        "x = 1 # why?\r'''\n!ls\n'''",
        "'''\n%%time\nx?\n'''",
    ],
)
def test_valid_python_that_looks_like_an_escape_is_not_changed(code):
    assert is_python(code)
    assert translate(code).python == code


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_no_valid_python_is_changed(text):
    for code in (text, f"'''{text}'''", f"(x{text})", f"x #{text}", f"'{text}'"):
        assert translate(code).python == code or not is_python(code)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_statement_stays_on_its_line(newline):
    code = "# filename: a.py\n%%time\n!ls \\\n -l\nif 1:\n  %matplotlib\n  %time x = 1\nlast"

    tree = ast.parse(translate(code.replace("\n", newline)).python)

    assert [statement.lineno for statement in tree.body] == [2, 3, 5, 8]


@pytest.mark.parametrize("code", ["!= 3", "%2", "!ls\n" * (MAX_ESCAPES + 1)], ids=range(3))
def test_what_is_no_escape_stays_a_syntax_error(code):
    assert not is_python(translate(code).python)
