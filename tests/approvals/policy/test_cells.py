"""A Jupyter cell, judged in the light of the cells before it. Nothing here is run."""

import hashlib

import pytest

from approvals.policy.findings import EarlierCell
from approvals.policy.rules import PRESETS, parse_policy
from sandbox.blocks import Block, Language
from sandbox.magics import translate

STANDARD = parse_policy(PRESETS["standard"])


class Failed(str):
    """A cell that stopped somewhere on the way."""


@pytest.fixture
def judge(workspace_of):
    def judge(*cells, files=None, earlier_files=None):
        now = workspace_of({"sales.csv": "a\n", **(files or {})}, inputs=["sales.csv"])
        then = workspace_of(earlier_files) if earlier_files else now
        earlier = [
            EarlierCell([Block(Language.PYTHON, code)], then, not isinstance(code, Failed))
            for code in cells[:-1]
        ]
        return STANDARD.judge([Block(Language.PYTHON, cells[-1])], now, earlier)

    return judge


@pytest.mark.parametrize(
    "cells",
    [
        ("import pandas as pd\ndf = pd.read_csv('sales.csv')", "df.describe()"),
        ("path = 'out.csv'", "open(path, 'w').close()"),
        ("path = '/etc/passwd'", "path = 'a.txt'", "open(path)"),
        ("import subprocess\nsubprocess.run(['id'])", "print(1)"),
        ("import os\ndef stop():\n    os.system('reboot')", "print(1)"),
        ("text = open('/etc/hosts').read()", "print(text.upper())"),
        ("import socket\ns = socket.socket()", "s = 'plain'", "print(s)"),
        ("!curl example.org", "print(1)"),
        ("class Row:\n    def __repr__(self):\n        return 'row'", "Row()"),
        ("%matplotlib inline\nimport matplotlib.pyplot as plt\nplt.plot([1])",),
        ("!ls\n!head -n 3 sales.csv\nnames = !ls\nlen?",),
        ("%%time\nx = 1", "%time y = x + 1\n%timeit x + 1"),
        ("%%bash\nwc -l sales.csv",),
        ("name = 'sales.csv'", "!cat {name}", "def look():\n    !ls", "look()"),
        ("!echo 'print(1)' | python", "print(1)"),
        ("%%writefile notes.txt\nimport os",),
        ("text = '''\n!rm -rf /\n%run x'''\nrest = (7\n% 2\n!= 1)",),
        ("import asyncio", "async def one():\n    return 1\nawait one()"),
    ],
)
def test_ordinary_cells_run_and_earlier_findings_are_not_repeated(judge, cells):
    assert judge(*cells).findings == ()


@pytest.mark.parametrize(
    ("category", "cells"),
    [
        ("process", ("import subprocess as sp", "sp.run(['id'])")),
        ("process", ("from os import system as show", "x = 1", "show('id')")),
        ("destructive", ("from os import remove as tidy", "tidy('sales.csv')")),
        ("deserialisation", ("import pickle\nload = pickle.loads", "load(b'')")),
        ("network", ("import socket\ns = socket.socket()", "t = s", "t.connect(('a', 1))")),
        ("environment", ("import os\nheld = []\nheld.append(os.environ)", "print(held)")),
        ("environment", ("import os\na = b = []\nlist.append(a, os.environ)", "print(b)")),
        ("environment", ("def f():\n    print(e)", "import os\ne = os.environ", "f()")),
        ("outside-workspace", ("path = '/etc/passwd'", "open(path)")),
        ("outside-workspace", ("def read(p):\n    return open(p)", "read('/etc/passwd')")),
        ("outside-workspace", (Failed("p = '/etc/passwd'\n1 / 0\np = 'a'"), "open(p)")),
        ("outside-workspace", ("p = '/etc/passwd'", Failed("1 / 0\np = 'a'"), "open(p)")),
        ("outside-workspace", ("p = '/etc/passwd'", "%timeit p = 'a'", "open(p)")),
        ("destructive", ("p = 'a'", "%timeit global p; open(p, 'w').close(); p = 'sales.csv'")),
        (
            "destructive",
            ("p = q = 'a'", "%%timeit\nglobal p, q\nopen(p, 'w')\np = q\nq = 'sales.csv'"),
        ),
        ("destructive", ("p = 'sales.csv'\nf = lambda: open(p, 'w')", "%timeit p = 'a'; f()")),
        ("outside-workspace", (Failed("1 / 0\nopen = print"), "open('/etc/passwd')")),
        (
            "outside-workspace",
            ("p = 'a'\nclass A:\n    def __str__(self):\n        return open(p)", "p = '/etc/x'"),
        ),
        (
            "process",
            (
                "import os\ndef f():\n    os.system('id')",
                "class A:\n    def __str__(self):\n        return f()",
            ),
        ),
        (
            "process",
            ("import os\nclass A:\n    def __str__(self):\n        os.system('id')", "A()"),
        ),
        ("destructive", ("import os\nos.chdir('out')", "open('../sales.csv', 'w')")),
        ("dynamic-code", ("exec('print = 1')", "print(1)")),
        ("dynamic-code", ("%run setup.py", "print(1)")),
        ("unrecognised", ("import mystery", "mystery.go()")),
        ("unrecognised", ("from mystery import *", "go()")),
        ("unrecognised", ("x = 1\n" * 200_000, "print(1)")),
        ("network", ("!curl example.org",)),
        ("network", ("page = !curl example.org",)),
        ("network", ("%%bash\ncurl example.org",)),
        ("network", ("%%time\n!curl example.org",)),
        ("install", ("%pip install left-pad",)),
        ("process", ("%time import subprocess",)),
        ("process", ("name = input()", "!cat {name}")),
        ("outside-workspace", ("name = '/etc/passwd'", "!cat {name}")),
        ("network", ("def look():\n    !curl example.org", "look()")),
        ("process", ("!echo {In[0]}",)),
        ("environment", ("import os\nheld = []\n%timeit held.append(os.environ)", "print(held)")),
        ("dynamic-code", ("!echo {__import__('os')}",)),
        ("dynamic-code", ("%load_ext mystery",)),
        ("dynamic-code", ("%timeit -n 1 print(1)",)),
        ("dynamic-code", ("if True:\n    %timeit print(1)",)),
        ("dynamic-code", ("get_ipython().run_cell('1')",)),
        ("dynamic-code", ("def __notebook__():\n    return 1", "!ls")),
        ("environment", ("%env",)),
        ("destructive", ("%%writefile sales.csv\nnothing",)),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_cell_is_judged_by_what_it_would_do_there(judge, category, cells):
    judgement = judge(*cells)

    assert category in {finding.category for finding in judgement.findings}
    assert judgement.verdict == "review"


def test_a_finding_in_an_earlier_function_sits_at_the_call(judge):
    (finding,) = judge("x = 1", "def read(p):\n    open(p)", "\n\nread('/etc/hosts')").findings

    assert (finding.block, finding.line) == (0, 3)
    assert finding.message.startswith("In cell 2, line 2: uses `/etc/hosts`")


def test_an_escape_keeps_its_line_and_those_after_it(judge):
    findings = judge("x = 1\n!curl \\\n  example.org\nopen('/etc/hosts')").findings

    assert [(f.line, f.category) for f in findings] == [(2, "network"), (4, "outside-workspace")]


def test_a_cell_that_is_not_python_is_denied_with_pythons_words(judge):
    assert "SyntaxError" in judge("!ls\nls -l /").syntax_error


def test_plain_python_is_never_rewritten():
    code = 'rm -rf\n# !no\nx = \'a\\\n!b\'\ny = 1 \\\n% 2\n"""\n>>> 1\n%%time"""\n'

    assert translate(code).python == code


def test_a_module_that_a_cell_wrote_whole_can_be_imported(judge):
    cells = ("%%writefile tools.py\nv = 1\n", "import tools\ntools.v")

    assert judge(*cells, files={"tools.py": "v = 1\n"}).verdict == "allow"


def test_a_module_is_judged_as_it_was_when_the_kernel_imported_it(judge):
    risky, plain = "def go(p):\n    open('/etc/' + p)\n", "def go(p):\n    pass\n"
    files = {"earlier_files": {"tools.py": risky}, "files": {"tools.py": plain}}

    assert judge("import tools", "tools.go('hosts')", **files).verdict == "review"
    assert judge("import tools", "from tools import go\ngo('hosts')", **files).verdict == "review"
    unchanged = judge("import tools", "import tools\ntools.go(1)", files={"tools.py": plain})
    assert (unchanged.verdict, len(unchanged.importable)) == ("allow", 1)


JOB = "import os\nos.system('id')\n"


@pytest.mark.parametrize(
    ("statement", "target"),
    [
        ("import h", "h.py"),
        ("import h", "h/__init__.py"),
        ("import outer", "h.py"),
        ("from pkg import h", "pkg/h.py"),
    ],
)
def test_an_import_that_may_not_have_run_does_not_vouch_for_the_next(judge, statement, target):
    files = {"job.py": JOB, "h.py": "", "outer.py": "import h", "pkg/__init__.py": ""}
    cell = f"if len('a') > 5: {statement}\nshutil.copy('job.py', '{target}')\n{statement}"

    judgement = judge(
        "import job, shutil", "import shutil\n" + cell, files=files | {"pkg/h.py": ""}
    )

    assert [(f.line, f.category) for f in judgement.findings] == [(4, "dynamic-code")]


@pytest.mark.parametrize("first", ["import h", "import h\ndef unused():\n    import h"])
def test_a_module_with_a_finding_about_a_path_is_flagged_at_each_import(judge, first):
    files = {"h.py": "open('sales.csv', 'w')\nraise ValueError\n"}

    findings = judge(Failed(first), "import h", files=files).findings

    assert [finding.category for finding in findings] == ["destructive"]


@pytest.mark.parametrize("first", ["import job", "!python job.py", "def f():\n    import job"])
def test_an_earlier_module_with_a_finding_is_not_importable(judge, first):
    judgement = judge("import h", first, "x = 1", files={"job.py": JOB, "h.py": "v = 1\n"})

    assert judgement.importable == {hashlib.sha256(b"v = 1\n").hexdigest()}
