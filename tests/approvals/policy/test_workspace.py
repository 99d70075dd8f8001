import hashlib
from dataclasses import replace

import pytest

from approvals.policy.analysis import analyse
from sandbox.blocks import Block, Language

SHELL = Language.SHELL
SAVER = "def save(frame, path):\n    frame.to_csv(path)\n"


@pytest.fixture
def sales(workspace_of):
    files = {"sales.csv": "", "data/q1.csv": "", "result.csv": "", "saver.py": SAVER}
    return workspace_of(files, inputs=["sales.csv", "data/q1.csv"])


@pytest.mark.parametrize(
    "code",
    [
        "open('sales.csv', 'w')",
        "open('./data/../sales.csv', 'a')",
        "open('/workspace/sales.csv', 'w')",
        "import shutil; shutil.copy('new/q1.csv', 'data')",
        "import glob; [open(f, 'w') for f in glob.glob('data/*')]",
        "import os; os.chdir('data'); open('q1.csv', 'w')",
        "name = pick(); open(f'{name}.csv'); open(f'{name}.csv', 'w')",
        "# filename: sales.csv",
        "from saver import save; save(df, 'sales.csv')",
    ],
)
def test_writing_an_upload_is_destructive(found, sales, code):
    assert found(code, sales) == [(1, "destructive")]


def test_rewriting_an_earlier_result_is_ordinary_but_a_check_cannot_know(found, sales):
    code = "import pandas as pd\npd.read_csv('result.csv').to_csv('result.csv')"

    assert found(code, sales) == []
    assert found(code, None) == [(2, "destructive")]


def test_a_finding_in_a_module_sits_at_the_import_and_names_the_modules_line(workspace_of):
    workspace = workspace_of({"a.py": "import b\n", "b.py": "import os\n\nos.remove('/x')\n"})

    (finding,) = analyse([Block(Language.PYTHON, "x = 1\nimport a\n")], workspace).findings

    assert finding.line == 2
    assert finding.message == "In `b.py`, line 3: deletes `/x`."


def test_modules_holds_the_hash_of_exactly_what_was_read(workspace_of):
    files = {
        "kit/__init__.py": "from . import sums\n",
        "kit/sums.py": b"\xef\xbb\xbfimport kit\r\ntotal = sum\r\n",
        "unused.py": "import socket\n",
        "tabulate.py": "import socket  # a library's name\n",
    }
    code = "import tabulate\nfrom kit.sums import total\n"

    analysis = analyse([Block(Language.PYTHON, code)], workspace_of(files))

    assert analysis.findings == ()
    assert analysis.read.modules == {
        hashlib.sha256(b"from . import sums\n").hexdigest(),
        hashlib.sha256(files["kit/sums.py"]).hexdigest(),
    }


@pytest.mark.parametrize("name", ["subprocess", "requests", "six", "pyparsing"])
def test_a_harmless_file_cannot_stand_in_for_an_installed_module(found, workspace_of, name):
    assert found(f"import {name}", workspace_of({f"{name}.py": ""})) != []


def test_a_file_cannot_stand_in_for_jinja(found, workspace_of):
    workspace = workspace_of({"jinja2.py": "def Template(text): pass"})

    assert found("from jinja2 import Template; Template(x)", workspace) == [(1, "dynamic-code")]


def test_inline_python_imports_from_the_current_folder(found, workspace_of):
    workspace = workspace_of({"kit.py": "", "job/kit.py": "import socket"})

    assert found("python -c 'import kit'", workspace, SHELL) == []
    assert found("cd job; python -c 'import kit'", workspace, SHELL) == [(1, "network")]


@pytest.mark.parametrize("use", ["import kit; kit.os.system('x')", "from kit import *; os.fork()"])
def test_a_module_does_not_launder_what_it_imports(found, workspace_of, use):
    assert found(use, workspace_of({"kit.py": "import os\n"})) == [(1, "process")]


@pytest.mark.parametrize("content", [b"def (", b"\xff\xfe", b"#" * 2_000_000], ids=len)
def test_a_module_that_cannot_be_read_is_unrecognised(workspace_of, content):
    analysis = analyse([Block(Language.PYTHON, "import kit")], workspace_of({"kit.py": content}))

    assert [finding.category for finding in analysis.findings] == ["unrecognised"]
    assert analysis.syntax_error is None


@pytest.mark.parametrize("failure", [OSError, KeyError])
def test_a_failing_file_store_is_not_an_approval(found, workspace_of, failure):
    def read(entry):
        raise failure

    workspace = replace(workspace_of({"kit.py": ""}), read=read)

    assert found("import kit", workspace) == [(1, "unrecognised")]


def test_a_saved_block_replaces_the_workspaces_file_for_later_blocks(workspace_of):
    saved = "# filename: kit.py\nRATE = 2\n"
    blocks = [
        Block(Language.PYTHON, saved),
        Block(Language.PYTHON, "from kit import RATE"),
        Block(SHELL, "python kit.py"),
    ]

    analysis = analyse(blocks, workspace_of({"kit.py": "import socket\n"}))

    assert analysis.findings == ()
    assert analysis.read.modules == {hashlib.sha256(saved.encode()).hexdigest()}


@pytest.mark.parametrize(
    "script",
    [
        "import sys\nopen(sys.argv[1]); open(sys.argv[2], 'w')",
        "import argparse\np = argparse.ArgumentParser()\np.add_argument('a'); p.add_argument('b')\n"
        "given = p.parse_args()\nopen(given.a); open(given.b, 'w')",
    ],
)
def test_a_script_is_analysed_with_its_command_line(found, workspace_of, script):
    workspace = workspace_of({"job/go.py": script, "in.csv": ""}, inputs=["in.csv"])

    assert found("python job/go.py in.csv out.csv", workspace, SHELL) == []
    assert found("ls\npython3 job/go.py out.csv in.csv", workspace, SHELL) == [(2, "destructive")]
    assert found("cd job; python go.py /srv/a b", workspace, SHELL) == [(1, "outside-workspace")]


def test_a_shell_script_is_analysed_through(found, workspace_of):
    workspace = workspace_of({"ok.sh": 'wc -l "$1"\n', "bad.sh": "curl x\n", "me.sh": "sh me.sh"})

    assert found("bash ok.sh a.csv", workspace, SHELL) == []
    assert found("bash ok.sh ../a.csv", workspace, SHELL) == [(1, "outside-workspace")]
    assert found("sh bad.sh", workspace, SHELL) == [(1, "network")]
    assert found("sh me.sh", workspace, SHELL) == [(1, "process")]


@pytest.mark.parametrize(
    "code",
    [
        "cp other.txt go.py; python go.py",
        "unzip code.zip; python go.py",
        "for i in 1 2; do python go.py; cat other.txt > go.py; done",
        "sh grow.sh",
    ],
)
def test_a_script_that_may_change_before_it_runs_is_not_trusted(found, workspace_of, code):
    workspace = workspace_of({"go.py": "print(1)", "grow.sh": "cat other.txt >> grow.sh\n"})

    assert found(code, workspace, SHELL) == [(1, "dynamic-code")]


def test_a_glob_that_would_read_a_secret_file_is_flagged(found, workspace_of):
    workspace = workspace_of({"a.json": "", "b.csv": "", "credentials.json": ""})

    assert found("cat *.csv", workspace, SHELL) == []
    assert found("cat *.json", workspace, SHELL) == [(1, "environment")]


@pytest.mark.parametrize("save", ["cat > a.py <<'END'", "mkdir -p b && cat <<END >a.py"])
def test_a_script_saved_from_a_here_document_is_read_when_it_is_run(found, save):
    code = save + "\n{}\nEND\npython a.py"

    assert found(code.format("print(1)"), None, SHELL) == []
    assert found(code.format("import socket"), None, SHELL) == [(4, "network")]


@pytest.mark.parametrize(
    "code",
    [
        "if false; then\n{save}\nfi",
        "false && {save}",
        "cat() {{ :; }}\n{save}",
        "cp b a.py\n{save}",
        "{save}\ncat b >> a.py",
        "{save}\nunzip b.zip",
        "{save}\n{save}",
        "cat >> a.py <<'END'\nprint(1)\nEND",
        "cat b > a.py <<'END'\nprint(1)\nEND",
        "cat > a.py <<END\n$(cat b)\nEND",
    ],
)
def test_a_saved_script_that_may_hold_something_else_is_not_approved(found, code):
    code = code.format(save="cat > a.py <<'END'\nprint(1)\nEND")

    assert found(code + "\npython a.py", None, SHELL) != []


def test_a_here_document_vouches_for_neither_an_old_file_nor_a_later_block(found, workspace_of):
    save = "cat > a.py <<'END'\nprint(1)\nEND\n"
    blocks = [Block(SHELL, "exit 0\n" + save), Block(SHELL, "python a.py")]

    assert found(save + "python a.py", workspace_of({"a.py": ""}), SHELL) != []
    assert analyse(blocks, None).findings


@pytest.mark.parametrize(
    "script", [b"echo \\\r\ncurl a.test\r\n", b"\xef\xbb\xbf# ; curl a.test\n"]
)
@pytest.mark.parametrize("command", ["bash a.sh", "sh ./a.sh"])
def test_a_shell_reads_a_scripts_crlf_and_bom_as_text(found, workspace_of, script, command):
    assert (1, "hidden-text") in found(command, workspace_of({"a.sh": script}), SHELL)
