"""Which workspace files an approval lets run, and which the page lists. Nothing here is run."""

import hashlib

import pytest

from approvals.policy.findings import EarlierCell, Finding, Surroundings
from approvals.policy.reach import is_unsure
from approvals.policy.rules import PRESETS, parse_policy
from sandbox.blocks import Block, Language

FILES = {
    "rates.py": "VAT = 20\n",
    "simplejson.py": "left = 1\n",
    "lib/deep.py": "deep = 1\n",
    "job.sh": "echo job\n",
    "a.csv": "a\n",
}
MODULES = {"rates.py", "simplejson.py", "lib/deep.py"}
ALLOWS_PROCESS = 'version = 1\nname = "ours"\n[categories]\nprocess = "allow"\n'


def names(hashes):
    return {path for path in FILES if hashlib.sha256(FILES[path].encode()).hexdigest() in hashes}


@pytest.fixture
def judge(workspace_of):
    def judge(code, policy="standard", after=None, has_walls=True):
        workspace = workspace_of(FILES)
        is_shell = code.startswith("$ ")
        block = Block(Language.SHELL if is_shell else Language.PYTHON, code.removeprefix("$ "))
        earlier = after and [EarlierCell([Block(Language.PYTHON, after)], workspace, True)]
        return parse_policy(PRESETS.get(policy, policy)).judge(
            [block], workspace, earlier, Surroundings(has_walls=has_walls)
        )

    return judge


@pytest.mark.parametrize(
    ("policy", "code", "verdict"),
    [
        ("standard", "import rates", "allow"),
        ("standard", "import rates, requests", "review"),
        ("standard", "import rates, dask; open(input())", "review"),
        ("standard", "$ pip install prophet; python rates.py", "review"),
        ("review-all", "import rates", "review"),
        ("allow-all", "# network: example.org\nimport rates", "review"),
        (ALLOWS_PROCESS, "import rates, subprocess", "allow"),
    ],
)
def test_only_what_was_read_may_load_whoever_approves(judge, policy, code, verdict):
    judgement = judge(code, policy)

    assert judgement.verdict == verdict
    assert names(judgement.importable) == names(judgement.modules) == {"rates.py"}


def test_a_policy_that_allows_everything_limits_nothing(judge):
    assert judge("import rates", "allow-all").importable is None


@pytest.mark.parametrize(
    "code",
    [
        "__import__(input())",
        "import subprocess",
        "import pickle; pickle.loads(b'')",
        "import pytest",
        "import site",
        pytest.param("#" * 2_000_000, id="too large"),
        "$ python -m rates",
        "$ python -S rates.py",
        "$ python $(cat name)",
        "$ python setup.py install",
        "$ PYTHONPATH=lib python rates.py",
        "$ echo ${a@P}",
    ],
)
def test_where_analysis_cannot_tell_everything_that_could_load_is_listed(judge, code):
    judgement = judge(code)

    assert names(judgement.importable) == MODULES
    assert names(judgement.modules) == MODULES | {"job.sh"}
    assert is_unsure(Finding.from_json(finding.to_json()) for finding in judgement.findings)


@pytest.mark.parametrize("code", ["exec(open('./a.csv').read())", "$ eval $(cat lib/../a.csv)"])
def test_code_that_a_run_left_under_another_name_is_listed(judge, code):
    assert "a.csv" in names(judge(code).modules) - names(judge(code).importable)


def test_a_flood_of_findings_cannot_hide_that_analysis_is_unsure(judge):
    assert names(judge("import duckdb\n" * 200 + "import pytest").importable) == MODULES


def test_a_kernel_that_was_lost_track_of_may_load_anything(judge):
    assert names(judge("1", after="exec('')").importable) == MODULES
    assert names(judge("import requests", after="import subprocess").importable) == set()


def test_a_person_approves_the_imports_of_a_cells_callback(judge):
    judgement = judge("def later():\n    import rates, requests", after="1")

    assert names(judgement.importable) == {"rates.py"}


def test_with_no_walls_a_person_is_asked_and_shown_what_could_load(judge):
    plain = judge("import rates", has_walls=False)
    unsure = judge("import subprocess", ALLOWS_PROCESS, has_walls=False)

    assert (plain.verdict, names(plain.importable)) == ("review", {"rates.py"})
    assert (unsure.verdict, names(unsure.importable)) == ("review", MODULES)
    assert (
        judge("import subprocess", ALLOWS_PROCESS.replace("allow", "deny"), has_walls=False).verdict
        == "deny"
    )


@pytest.mark.parametrize(
    ("code", "upload", "is_read"),
    [
        ("python -c 'import statistics'", "statistics.py", True),
        ("python job/go.py", "job/statistics/__init__.py", True),
        ("python job/go.py", "statistics.py", False),
        ("python -c 'import os'", "os.py", False),
    ],
)
def test_an_upload_is_read_just_where_it_takes_a_librarys_place(
    found, workspace_of, code, upload, is_read
):
    files = {upload: "import socket", "job/go.py": "import statistics"}

    assert bool(found(code, workspace_of(files, [upload]), Language.SHELL)) == is_read
    assert found(code, workspace_of(files), Language.SHELL) == []
