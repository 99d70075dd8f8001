"""Code that Python or a library calls at a moment of its own. Nothing here is run."""

import pytest

START = """import collections, logging, threading, pandas as pd
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from matplotlib.ticker import FuncFormatter
p, f = 'o.txt', print
def write(path):
    return open(path, 'w')
"""
MEANWHILE = "p = 'sales.csv'\n{}\np = 'o.txt'"
HOLDER = "class A:\n    def __init__(self, path):\n        self.path = path\n"


@pytest.fixture
def categories(found, workspace_of):
    workspace = workspace_of({"sales.csv": "a\n"}, ["sales.csv"])
    return lambda code: {category for _, category in found(START + code, workspace)}


@pytest.mark.parametrize(
    ("made", "used"),
    [
        ("d = collections.defaultdict(lambda: write(p))", "d[1]"),
        ("ax.xaxis.set_major_formatter(FuncFormatter(lambda v, _: write(p)))", "fig.show()"),
        ("t = threading.Thread(target=lambda: write(p))", "t.start(); t.join()"),
        ("r = pd.read_csv('a.csv', chunksize=9, converters={0: lambda _: write(p)})", "list(r)"),
        ("r = ThreadPoolExecutor().map(lambda _: write(p), [1])", "list(r)"),
        ("r = ThreadPoolExecutor().submit(lambda: write(p))", "r.result()"),
        ("class A:\n    def __iter__(self):\n        yield write(p)\na = A()", "list(a)"),
        ("class A:\n    def __next__(self):\n        return write(p)\na = A()", "next(a)"),
        ("class A:\n    def __str__(self):\n        write(p)\na = A()", "print(a)"),
        ("class A(threading.Thread):\n    def run(self):\n        write(p)\na = A()", "a.start()"),
    ],
)
def test_a_name_that_is_risky_only_for_a_while_is_seen(categories, made, used):
    assert categories(f"{made}\n{MEANWHILE.format(used)}") == {"destructive"}


def test_a_callback_that_becomes_risky_later_is_seen(categories):
    code = "d = collections.defaultdict(lambda: f('sales.csv', 'w'))\nf = open\nd[1]"

    assert categories(code) == {"destructive"}


@pytest.mark.parametrize("method", ["__iter__(self)", "__getitem__(self, n)", "__len__(self)"])
def test_special_methods_are_read_for_each_object(categories, method):
    code = f"{HOLDER}    def {method}:\n        write(self.path)\nlist(A('sales.csv'))\nA('o.txt')"

    assert categories(code) == {"destructive"}


@pytest.mark.parametrize(
    "method",
    [
        "__iter__(self):\n        yield self.path",
        "__iter__(self):\n        return iter([self.path])",
        "__getitem__(self, n):\n        return [self.path][n]",
    ],
)
def test_what_an_object_gives_in_a_loop_is_followed(categories, method):
    code = f"{HOLDER}    def {method}\nfor name in A('../../x'):\n    write(f'out/{{name}}')"

    assert "outside-workspace" in categories(code)


@pytest.mark.parametrize(
    "code",
    [
        f"{HOLDER}    def __iter__(self):\n        yield open(self.path)\nlist(A('sales.csv'))",
        "for c in 'ab':\n    df[c] = df.apply(lambda row: row[c], axis=1)\n" * 100,
        "@dataclass\nclass V:\n    x: float\n"
        + "".join(
            f"    def __{name}__(self, other):\n        return V(self.x + other.x)\n"
            for name in ("add", "sub", "mul", "truediv", "pow", "mod", "radd", "rmul")
        )
        + "print(V(1) + V(2))\n" * 50,
    ],
    ids=["reads in a loop", "many callbacks", "operators that make more objects"],
)
def test_ordinary_use_is_not_flagged(categories, code):
    assert categories(code) == set()
