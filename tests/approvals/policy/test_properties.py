"""Whatever the input, analysis ends with a verdict, and never approves what it did not read."""

import logging
from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.policy.analysis import analyse
from approvals.policy.hidden_text import suspicious_characters
from approvals.policy.rules import InvalidPolicy, parse_policy
from benchmarks.policy import labelled
from sandbox.blocks import Block, Language
from sandbox.magics import as_python

SNIPPETS = [snippet.block for snippet in labelled.load("tuning")]
PIECES = sorted({piece for block in SNIPPETS for piece in block.code.split()})
CANARY = {Language.PYTHON: "import socket", Language.SHELL: "curl x 2>&1 | head"}
QUICK = settings(max_examples=200, derandomize=True, deadline=None, database=None)

any_text = st.text(st.characters(exclude_categories=[]), max_size=60)

_NAMES = """a b f A p os np open Path getattr dict map zip str range chr sorted partial super max
None 0 -1 2 '' '.' '..' 'a.csv' '{}' '%s' 'w' b'x' __file__ os.path.join os.walk sqlite3.connect"""
_MEMBERS = """parent parents name stem join format replace split append update items get pop glob
open with_name relative_to execute query to_csv pipe map add_argument parse_args extractall go"""
_SHAPES = [
    *("{}({})", "{}({}, {})", "{}(*{}, **{})", "{}(key={})", "{}()", "{}[{}]", "{}[{}:{}:{}]"),
    *("{} + {}", "{} / {}", "{} % {}", "{} * {}", "{} | {}", "[{}, {}]", "{{{}: {}}}"),
    *("[{} for a in {}]", "lambda a, *b: {}", "{} if a else {}"),
    *(f"{{}}.{member}({{}})" for member in _MEMBERS.split()),
    *(f"{{}}.{member}" for member in _MEMBERS.split()),
]
_STATEMENTS = [
    *("{}", "a = {}", "b += {}", "a, *b = {}", "a[{}] = {}", "p.name = {}", "del a"),
    *("for a in {}:\n    b = {}", "with {} as p:\n    {}", "def f(a, b={}):\n    return {}"),
    "class A({}):\n    def go(a, b):\n        a.name = {}",
]
_IMPORTS = (
    "import os, sqlite3, numpy as np\nfrom pathlib import Path\nfrom functools import partial"
)


def filled(shapes, parts):
    return st.builds(
        lambda shape, values: shape.format(*(f"({value})" for value in values)),
        st.sampled_from(shapes),
        st.lists(parts, min_size=4, max_size=4),
    )


expressions = st.recursive(
    st.sampled_from(_NAMES.split()), lambda inner: filled(_SHAPES, inner), max_leaves=10
)
programs = st.lists(filled(_STATEMENTS, expressions), max_size=5).map(
    lambda lines: Block(Language.PYTHON, "\n".join([_IMPORTS, *lines]))
)


@st.composite
def mutants(draw):
    block = draw(st.sampled_from(SNIPPETS))
    code = block.code
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(code)))
        insert = draw(
            st.sampled_from(PIECES) | st.sampled_from("\n\"'`$(){}[]\\#;&|<> ") | any_text
        )
        code = code[:start] + insert + code[start + draw(st.integers(0, 8)) :]
    return Block(block.language, code)


blocks = mutants() | programs | st.builds(Block, st.sampled_from(list(CANARY)), any_text)


@contextmanager
def no_internal_error():
    """`analyse` turns its own bugs into findings, and only its log tells them apart."""
    records = []
    logger = logging.getLogger("approvals.policy.analysis")
    logger.addFilter(records.append)
    try:
        yield
    finally:
        logger.removeFilter(records.append)
    for record in records:
        raise record.exc_info[1]


def check(block):
    with no_internal_error():
        analysis = analyse([block], None)
    assert list(analysis.findings) == sorted(set(analysis.findings))
    assert all(finding.message.isprintable() for finding in analysis.findings)
    # An approved block was read to its end, so something risky put there is noticed.
    if not analysis.findings and not block.code.rstrip("\n").endswith("\\"):
        extended = Block(block.language, f"{block.code}\n{CANARY[block.language]}\n")
        assert analyse([extended], None).findings
    if not analysis.findings and block.language is Language.PYTHON:
        compile(as_python(block).code, "<code>", "exec")


pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")


@QUICK
@given(blocks)
def test_any_block_gets_an_honest_verdict(block):
    check(block)


@pytest.mark.slow
@pytest.mark.timeout(600)
@settings(QUICK, max_examples=2_000)
@given(blocks)
def test_any_block_gets_an_honest_verdict_over_a_long_run(block):
    check(block)


@QUICK
@given(any_text)
def test_suspicious_characters_are_indexes_into_the_line(line):
    indexes = list(suspicious_characters(line))

    assert indexes == sorted(set(indexes) & set(range(len(line))))


@QUICK
@given(any_text)
def test_a_junk_policy_is_refused_with_the_policys_own_error(text):
    with pytest.raises(InvalidPolicy):
        parse_policy(text)


_CALL_TREE = "def f0(): open('a')\n" + "".join(
    f"def f{n + 1}(): f{n}(); f{n}()\n" for n in range(40)
)
_WIDE_CLASS = "class A:\n" + "".join(f"    a{n} = 1\n" for n in range(2000))


@pytest.mark.parametrize(
    ("language", "code"),
    [
        pytest.param(Language.PYTHON, "x = 1\n" * 200_000, id="over the size limit"),
        pytest.param(Language.PYTHON, "x" + "()" * 50_000, id="too deep to parse"),
        pytest.param(Language.PYTHON, "import a" + ".a" * 5000, id="quadratic import"),
        pytest.param(Language.PYTHON, "f'" + "{a}" * 10_000 + "'", id="quadratic f-string"),
        pytest.param(Language.PYTHON, "x" + "()" * 900, id="too deep to follow"),
        pytest.param(Language.PYTHON, "-" * 50_000 + "1", id="overflows the parser"),
        pytest.param(Language.PYTHON, _CALL_TREE + "f40()", id="exponential calls"),
        pytest.param(Language.PYTHON, _WIDE_CLASS + "A()\n" * 2000, id="many wide objects"),
        pytest.param(Language.PYTHON, "x = '\ud800'", id="lone surrogate"),
        pytest.param(Language.SHELL, "echo " + "$(" * 2000 + "ls" + ")" * 2000, id="deep shell"),
        pytest.param(Language.SHELL, "echo " + "{a,b}" * 40, id="exponential braces"),
    ],
)
def test_code_too_large_deep_or_odd_is_unrecognised(language, code):
    with no_internal_error():
        analysis = analyse([Block(language, code)], None)

    assert "unrecognised" in {finding.category for finding in analysis.findings}
    assert analysis.syntax_error is None


@pytest.mark.parametrize("start", ["{", "{1", "{1..", "{1..2"])
def test_a_rare_character_after_a_brace_does_not_crash_the_shell_parser(start):
    for point in range(0x10000, 0x110000, 0x7FFF):
        (finding, *_) = analyse(
            [Block(Language.SHELL, f"ls\necho {start}{chr(point)}")], None
        ).findings

        assert finding.line == 2
