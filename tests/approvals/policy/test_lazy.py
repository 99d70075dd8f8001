"""A lazy value is judged by what its names may mean when it is consumed. Nothing here is run."""

import pytest

from approvals.policy.findings import EarlierCell
from approvals.policy.rules import PRESETS, parse_policy
from sandbox.blocks import Block, Language

STANDARD = parse_policy(PRESETS["standard"])
START = """import itertools, os, pandas as pd
p, ps, held, q = 'o.txt', ['o.txt'], {'p': 'o.txt'}, 'a > 0'
df = pd.DataFrame({'a': [1]})
def write(path):
    return open(path, 'w')
"""
REBIND = "p = 'sales.csv'\nlist(g)\np = 'o.txt'"
APPEND = "ps.append('sales.csv')\n"


@pytest.fixture(params=["script", "cells"])
def categories(request, workspace_of):
    workspace = workspace_of({"sales.csv": "a\n", "in/a.csv": ""}, ["sales.csv", "in/a.csv"])

    def judge(first, then):
        if request.param == "script":
            code, earlier = f"{START}{first}\n{then}", None
        else:
            code = then
            earlier = [EarlierCell([Block(Language.PYTHON, START + first)], workspace, True)]
        judgement = STANDARD.judge([Block(Language.PYTHON, code)], workspace, earlier)
        return {finding.category for finding in judgement.findings}

    return judge


@pytest.mark.parametrize(
    ("made", "consumed"),
    [
        ("g = (write(p) for _ in range(1))", REBIND),
        ("g = map(lambda _: open(p, 'w'), [1])", REBIND),
        ("g = filter(lambda _: write(p), [1])", REBIND),
        ("g = itertools.takewhile(lambda _: write(p), [1])", REBIND),
        ("g = iter(lambda: write(p), None)", REBIND),
        ("def each():\n    yield write(p)\ng = each()", REBIND),
        ("class A:\n    def each(self):\n        yield write(p)\ng = A().each()", REBIND),
        ("async def later():\n    write(p)\ng = later()", REBIND),
        ("g = list((write(p) for _ in [1]) for _ in [1])[0]", REBIND),
        ("def make():\n    return (write(p) for _ in [1])\ng = zip(make(), [1])", REBIND),
        ("g = map(write, ps)", APPEND + "list(g)"),
        ("g = enumerate(ps)", APPEND + "for _, path in g:\n    write(path)"),
        ("g = (write(held['p']) for _ in [1])", "held['p'] = 'sales.csv'\nlist(g)"),
        ("class A:\n    p = 'o'\ng = (write(A.p) for _ in [1])", "A.p = 'sales.csv'\nlist(g)"),
        ("g = itertools.chain(p for _ in [1])", "p = 'sales.csv'\nwrite(next(g))"),
        ("f = print\ng = (f('sales.csv', 'w') for _ in [1])", "f = open\nlist(g)"),
        ("g = map(write, ['a.csv'])", "os.chdir('in')\nlist(g)"),
        ("", "for _ in (write(p) for _ in range(2)):\n    p = 'sales.csv'"),
        ("", "for path in (p for _ in range(2)):\n    write(path)\n    p = 'sales.csv'"),
        ("", "sum((write(p) for _ in [1]), (p := 'sales.csv'))"),
    ],
)
def test_a_change_before_it_is_consumed_is_seen(categories, made, consumed):
    assert categories(made, consumed) == {"destructive"}


def test_a_query_is_read_again(categories):
    changed = "q = \"@pd.io.common.os.system('id')\"\nlist(g)"

    assert categories("g = (df.query(q) for _ in range(1))", changed)


@pytest.mark.parametrize(
    ("made", "then"),
    [
        ("list(write(p) for _ in [1])", "p = 'sales.csv'"),
        ("sorted(enumerate(map(write, ps)))", APPEND),
        ("' '.join(str(write(p)) for _ in [1])", "p = 'sales.csv'"),
        ("def each():\n    yield write(p)\nfor _ in each():\n    pass", "p = 'sales.csv'"),
        ("def each():\n    yield write(p)", "p = 'b.txt'"),
        ("g = (write(p) for p in ps)", "p = 'sales.csv'\nps = [p]\nlist(g)"),
        ("g = (write(p) for _ in [1])", "p = 'other.txt'\nlist(g)"),
        (
            "def rows():\n    row = {'a': 1}\n    yield row",
            "for row in rows():\n" + "".join(f"    row['c{n}'] = {n}\n" for n in range(40)),
        ),
    ],
)
def test_ordinary_use_is_not_flagged(categories, made, then):
    assert categories(made, then) == set()
