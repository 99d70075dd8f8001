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
    "from collections import namedtuple\nopen(namedtuple('J', 'a, p')('/x/y', {}).p)",
    "from collections import namedtuple\na, p = namedtuple('J', ['a', 'p'])('/x', {})\nopen(p)",
    "import typing\nclass J(typing.NamedTuple):\n    a: str\n    p: str\nopen(J('/x', p={})[1])",
    "import enum\nclass F(enum.Enum):\n    A = {}\nfor f in F:\n    open(f.value)",
    "import dataclasses as d\n@d.dataclass\nclass C:\n    p: str\nopen(d.replace(C('a'), p={}).p)",
    "import fileinput\nfileinput.input(['a', {}])",
    "import cv2\ncv2.imwrite({}, x)",
    "from pypdf import PdfReader\nPdfReader({})",
    "import docx\ndocx.Document({})",
    "from IPython.display import Markdown\nMarkdown(url={} + '.md')",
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
        "from collections import namedtuple\nclass P(namedtuple('P', 'p')):\n"
        "    def __new__(c, p):\n        return other()\nopen(P('a').p)",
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


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("a.png", "plt.savefig('{}')"),
        ("a.png", "fig.savefig('{}.')"),
        ("a.mat", "import scipy.io; scipy.io.savemat('{}', x)"),
        ("a.npz", "import scipy.sparse; scipy.sparse.save_npz('{}', x)"),
        ("a.tar.gz", "import shutil; shutil.make_archive('{}', 'gztar', 'out')"),
        ("a", "import fileinput; fileinput.input('{}', inplace=True)"),
    ],
)
def test_an_input_is_known_by_the_name_that_the_library_writes(found, workspace_of, name, call):
    workspace = workspace_of({name: ""}, inputs=[name])

    assert found(call.format("a"), workspace) == [(1, "destructive")]
    assert found(call.format("b"), workspace) == []


def test_a_figure_with_a_format_of_its_own_gets_no_suffix(found, workspace_of):
    workspace = workspace_of({"a.png": ""}, inputs=["a.png"])

    assert found("plt.savefig('a', format='svg')\nplt.savefig('a.pdf')", workspace) == []


def test_a_listing_opened_by_with_gives_its_entries(found):
    code = "import os\nwith os.scandir('d') as entries:\n    for e in entries:\n        open({})"

    assert found(code.format("e.path")) == []
    assert found(code.format("e.path, 'w'")) == [(4, "destructive")]


@pytest.mark.parametrize(
    ("call", "category"),
    [
        ("os.system('cd a && pip install b')", "install"),
        ("subprocess.run([sys.executable, '-m', 'pip', 'install', name])", "install"),
        ("subprocess.call(f'curl {url}', shell=True)", "network"),
    ],
)
def test_a_launched_command_has_its_own_category_too(found, call, category):
    assert found("import os, subprocess, sys; " + call) == [(1, category), (1, "process")]


def test_a_message_quotes_the_code_briefly_and_printably():
    code = "open('/srv/`\\x1b\\n\\ud800" + "a" * 500 + "')"

    (finding,) = analyse([Block(Language.PYTHON, code)], None).findings

    assert finding.message.isprintable()
    assert finding.message.count("`") == 2
    assert len(finding.message) < 120


@pytest.mark.parametrize(
    "setting", ["os.environ[{!r}] = {!r}", "os.environ.setdefault({!r}, {!r})"]
)
def test_only_a_harmless_value_of_a_harmless_variable_may_be_set(found, setting):
    code = "import os; " + setting

    assert found(code.format("MPLBACKEND", "Agg")) == []
    assert found(code.format("MPLBACKEND", "module://mine")) == [(1, "environment")]
    assert found(code.format("PATH", "bin")) == [(1, "environment")]


@pytest.mark.parametrize(
    ("ordinary", "risky"),
    [
        ("import shap; shap.Explainer(m)", "import shap; shap.Explainer.load(f)"),
        ("import torch; torch.nn.Linear(1, 1)", "import torch; torch.jit.load('a')"),
        ("from torch.utils import data", "from torch import utils; run(utils)"),
        ("import IPython.display as d; d.Image('a.png')", "import IPython; IPython.embed()"),
        (
            "from pyarrow import csv; csv.read_csv('a')",
            "from pyarrow import csv; csv.read_csv('/a')",
        ),
        ("import polars.selectors", "import polars.selectors as s; s.os.getenv('A')"),
        ("fitter.fit(df, formula='a + b')", "fitter.fit(df, formula='eval(a)')"),
        *(
            (code.format(ordinary), code.format(risky))
            for code, ordinary, risky in [
                ("import importlib.util as u; u.find_spec({})", "'a'", "'a.b'"),
                ("import importlib.util as u; u.find_spec('a'){}", " is None", ".loader"),
                ("import sqlalchemy as s; s.create_engine({})", "'sqlite:///a.db'", "url"),
                (
                    "import sqlalchemy as s; s.create_engine('sqlite:///a').connect().{}",
                    "execute(s.text('select 1'))",
                    "exec_driver_sql('drop table t')",
                ),
                ("from reportlab.platypus import Paragraph as P; P({})", "'<b>'", "'<img src=a>'"),
            ]
        ),
    ],
)
def test_only_the_listed_uses_of_an_extra_library_are_ordinary(found, ordinary, risky):
    assert found(ordinary) == []
    assert found(risky) != []


@pytest.mark.parametrize(
    "pick", ["max(os, 0, key=id)", "min([os], [], key=len)[0]", "max(*{os, 0}, key=id)"]
)
def test_picking_the_largest_does_not_lose_sight_of_a_module(found, pick):
    assert found(f"import os; {pick}.remove('a')") == [(1, "destructive")]


def test_a_module_that_is_only_partly_ordinary_cannot_be_passed_on(found):
    assert found("from pandas.core import nanops; nanops.nansum(a)") == []
    assert found("from pandas.core import nanops; run(nanops)") == [(1, "dynamic-code")]


def test_a_memory_map_is_judged_by_how_its_file_was_opened(found):
    code = "import mmap\nfile = open('a.bin', {!r})\nmmap.mmap(file.fileno(), 0).find(b'x')"

    assert found(code.format("rb")) == []
    assert found(code.format("r+b")) == [(2, "destructive")]
