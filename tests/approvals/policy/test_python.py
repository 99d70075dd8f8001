import pytest

from approvals.policy.analysis import analyse
from sandbox.blocks import Block, Language

# Each way of getting a value to `open`, as a template around that value.
ROUTES = [
    "p = {}\nq = p\nopen(q)",
    "def f(a, *, b={}):\n    open(b)\nf(1)",
    "def f(*a, **k):\n    open(*a, **k)\nf(file={})",
    "def f():\n    return {}\nopen(f())",
    "def f():\n    yield {}\nfor p in f():\n    open(p)",
    "p = 'a'\ndef f():\n    global p\n    p = {}\nf()\nopen(p)",
    "def f():\n    p = 'a'\n    def g():\n        nonlocal p\n        p = {}\n"
    "    g()\n    open(p)\nf()",
    "p = 'a'\nif x:\n    p = {}\nopen(p)",
    "p = 'a'\ntry:\n    p = {}\n    f()\n    p = 'a'\nexcept E:\n    open(p)",
    "p = 'a'\nwhile x:\n    open(p)\n    p = {}",
    "p = 'a'\nhook(lambda: open(p))\np = {}",
    "a = ['a']\nb = a\nb.append({})\nopen(a[-1])",
    "a = ['a']\nb = a\nb += [{}]\nopen(a.pop())",
    "d = dict(k='a')\nd.update(k={})\nopen(d['k'])",
    "a, (b, *c) = 1, (2, {})\nopen(c[0])",
    "[p := {} for _ in x]\nopen(p)",
    "match {}:\n    case p:\n        open(p)",
    "f = [len, open][1]\nf({})",
    "save = df.to_csv\nsave({})",
    "getattr(df, 'to_' + 'csv')({})",
    "import pandas as pd\npd.DataFrame.to_csv(df, {})",
    "import pandas as pd\ndf.pipe(pd.DataFrame.to_csv, {})",
    "import operator\noperator.methodcaller('to_csv', {})(df)",
    "from numpy import *\nloadtxt({})",
    "import types\nopen(types.SimpleNamespace(p={}).p)",
    "class A:\n    def __init__(s, p):\n        s.p = p\n"
    "class B(A):\n    def __init__(s):\n        super().__init__({})\n"
    "    @property\n    def path(s):\n        return s.p\nopen(B().path)",
    "class A:\n    def go(s, p):\n        open(p)\nlose(A()).go({})",
    "def unused(frame):\n    frame.to_csv({})",
    "open('%s%s' % ({}, '.csv'))",
    "open('{{p}}.csv'.format(p={}))",
    "open({}[::-1][::-1].upper().lower())",
]


@pytest.mark.parametrize("route", ROUTES)
def test_a_path_is_followed_to_where_it_is_used(found, route):
    assert found(route.format("'data/a'")) == []
    assert [category for _, category in found(route.format("'/srv/a'"))] == ["outside-workspace"]


@pytest.mark.parametrize(
    "place",
    [
        "def f(a={}): pass",
        "def f(a: {}): pass",
        "def f(): return {}",
        "x: {}",
        "class A(metaclass={}): pass",
        "lambda: {}",
        "f'{{x:{{{}}}}}'",
        "x[{}:, 1] = 1",
        "del x[{}]",
        "assert x, {}",
        "raise E from {}",
        "[1 for a in b if {}]",
        "with {}: pass",
        "{{**{}}}",
        "x.query('a > @{}')",
    ],
)
def test_a_risky_name_is_found_wherever_it_stands(found, place):
    assert found("import os\n" + place.format("os.environ")) == [(2, "environment")]


@pytest.mark.parametrize(
    "code",
    [
        "run(open)",
        "import os\nrun([os])",
        "def f(p):\n    open(p)\ndf.apply(f)",
        "df.agg('to_csv', 0, '/srv/a')",
        "open(**options)",
        "class A:\n    def __getitem__(s, p):\n        return open(p)",
        "p = ''\nfor c in 'abc':\n    p += '.'\nopen(p + '/a')",
        "open(open('where.txt').read() + 'a.csv')",
    ],
)
def test_what_cannot_be_followed_is_not_approved(found, code):
    assert found(code) != []


def test_a_finding_in_a_chain_sits_at_the_line_of_its_method(found):
    assert found("(\n    df\n    .dropna()\n    .to_csv('../a.csv')\n)") == [
        (4, "outside-workspace")
    ]


def test_creating_one_table_does_not_excuse_dropping_another(found):
    code = "import sqlite3\ndb = sqlite3.connect('a.db')\ndb.execute('create table new (a)')\n"

    assert found(code + "db.execute('delete from \"new\"')") == []
    assert found(code + "db.execute('drop table old')") == [(4, "destructive")]


def test_a_message_quotes_the_code_briefly_and_printably():
    code = "open('/srv/`\\x1b\\n\\ud800" + "a" * 500 + "')"

    (finding,) = analyse([Block(Language.PYTHON, code)], None).findings

    assert finding.message.isprintable()
    assert finding.message.count("`") == 2
    assert len(finding.message) < 120
