"""IPython's `!` and `%` lines in a block that runs as a script. Nothing here is run."""

import hashlib

import pytest

from approvals.policy.analysis import analyse
from sandbox.blocks import Block, Language
from sandbox.magics import translate

WRITE = "with open('job.py', 'w') as file:\n    file.write({!r})\n"


@pytest.fixture
def read(workspace_of):
    def read(*codes, **modules):
        files = {"sales.csv": "a\n", "fit.py": "print(1)\n"}
        files |= {f"{name}.py": code for name, code in modules.items()}
        blocks = [Block(Language.PYTHON, code) for code in codes]
        return analyse(blocks, workspace_of(files, inputs=["sales.csv"]))

    return read


@pytest.mark.parametrize(
    "code",
    [
        "!ls -l out\nnames = !ls\nprint(names)",
        "script = 'fit.py'\n!python {script}\n!python $script",
        "for name in ('a.csv', 'b.csv'):\n    !wc -l {name}",
        "def peek(path, rows=3):\n    !head -n {rows} '{path}'\npeek('sales.csv')",
        "!for f in *.csv; do wc -l $f; done\n!mkdir -p out/{a,b}",
        "%matplotlib inline\n%load_ext autoreload\n%run fit.py\nlen?\ndisplay([1])",
        "%%time\nif True:\n    %time total = sum([1])\n%timeit total + 1",
        "%%timeit -n 3\nimport socket",
        "%%writefile ./job.py\nprint(1)",
        "%matplotlib inline\nfrom __future__ import annotations",
        "%cd out\nopen('a.txt', 'w')",
        "%%writefile notes.txt\nimport socket",
        "# filename: job.py\n%%time\n!ls",
        WRITE.format("print(2)") + "!python job.py",
        "from pathlib import Path\ncode = 'print(2)'\nPath('j.py').write_text(code)\n!python j.py",
    ],
)
def test_a_harmless_habit_is_ordinary(read, code):
    assert read(code).findings == ()


@pytest.mark.parametrize(
    ("line", "category", "code"),
    [
        (2, "network", "x = 1\n!curl example.org"),
        (2, "network", "def unused(url):\n    !curl {url}"),
        (3, "network", "%%bash\nls\ncurl example.org"),
        (3, "network", "%%timeit\nx = 1\n!curl example.org"),
        (1, "network", "%time !curl example.org"),
        (1, "destructive", "!rm sales.csv"),
        (2, "destructive", "name = 'sales' + '.csv'\n%rm $name"),
        (1, "destructive", "%%writefile sales.csv\nnothing"),
        (1, "destructive", "%%writefile ./sales.csv\nnothing"),
        (1, "destructive", "%%writefile /workspace/sales.csv\nnothing"),
        (1, "outside-workspace", "%%writefile ../etc/a.py\nnothing"),
        (1, "install", "pip install left-pad"),
        (1, "install", "%pip install left-pad"),
        (1, "environment", "!echo $TOKEN"),
        (1, "outside-workspace", "%cd /etc"),
        (2, "outside-workspace", "path = %time '/etc/hosts'\nopen(path)"),
        (1, "outside-workspace", "!echo {len(open('/etc/hosts').read()) + n}\nn = 1"),
        (2, "process", "name = open('sales.csv').read()\n!wc -l {name}"),
        (3, "process", "import os\nfor name in os.listdir():\n    !wc -l {name}"),
        (2, "process", "words = sorted([';', 'id'])\n!echo {' '.join(words)}"),
        (2, "process", "'; id'\n!echo {__doc__}"),
        (2, "unrecognised", "names = !ls\nopen(names[0])"),
        (1, "dynamic-code", "__notebook__ = print\n!ls"),
        (2, "dynamic-code", "if True:\n    %timeit print(1)"),
        (3, "network", WRITE.format("import socket") + "!python job.py"),
        (3, "dynamic-code", WRITE.format("x").replace("'x'", "input()") + "!python job.py"),
        (4, "dynamic-code", "log = open('job.py', 'a')\n" + WRITE.format("1") + "!python job.py"),
        (4, "dynamic-code", WRITE.format("1") + "!cat sales.csv >> job.py\n!python job.py"),
        (3, "dynamic-code", "if 0:\n    open('fit.py', 'w').write('1')\n!python fit.py"),
    ],
)
def test_a_risk_is_found_at_its_line(read, line, category, code):
    assert (line, category) in {(each.line, each.category) for each in read(code).findings}


def test_only_the_very_text_that_was_written_may_run(read):
    analysis = read(WRITE.format("print(2)") + "!python job.py")

    assert analysis.read.modules == {hashlib.sha256(b"print(2)").hexdigest()}


def test_a_later_block_counts_on_writefile_but_not_on_a_write_that_may_be_skipped(read):
    assert read("%%writefile job.py\nprint(2)\n", "!python job.py").findings == ()
    for path in ("./job.py", "/workspace/job.py"):
        assert read(f"%%writefile {path}\nprint(2)\n", "!python job.py").findings == ()
    assert read("!ls\n" + WRITE.format("print(2)"), "!python job.py").findings != ()


@pytest.mark.parametrize(("command", "categories"), [("ls", []), ("curl a.org", ["network"])])
def test_a_saved_block_is_judged_in_the_same_way_when_it_runs_again(read, command, categories):
    saved = translate(f"# filename: job.py\n!{command}\n").python

    assert [each.category for each in read("import job", job=saved).findings] == categories


def test_a_module_cannot_hide_an_argument_from_the_rules(read):
    hidden = "__notebook__.write_file(path='sales.csv', mode='w', text='')"

    assert [each.category for each in read("import job", job=hidden).findings] == ["dynamic-code"]


@pytest.mark.parametrize(("code", "quoted"), [("!ls\nls -l /", "ls -l /"), ("1\n  !ls", "!ls")])
def test_a_syntax_error_quotes_the_models_own_line(read, code, quoted):
    assert f"line 2\n    {quoted}\n" in read(code).syntax_error


@pytest.mark.parametrize(
    "code", ['%time s = """\n%foo """; print(1) #', "%time s = (\n1)", "%time s = \\ \n1"]
)
def test_a_timed_line_cannot_run_on_into_the_next(read, code):
    assert read(code).syntax_error
