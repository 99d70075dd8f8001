"""Libraries' rules are found by themselves, and nothing is analysed without all of them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
_GUIDE = (ROOT / "docs/internals/analyser.md").read_text()
EXAMPLE = re.search(r'```python\n("""Tablib.*?)```', _GUIDE, re.DOTALL)[1]

JUDGE = """
import sys
from approvals.policy.python import libraries

libraries.__path__.append(sys.argv[1])

from approvals.policy.rules import PRESETS, parse_policy
from sandbox.blocks import Block, Language

for code in sys.argv[2:]:
    judgement = parse_policy(PRESETS["standard"]).judge([Block(Language.PYTHON, code)], None)
    print(judgement.verdict, *(finding.category for finding in judgement.findings))
"""
IMPORT_EACH_FIRST = """
import importlib, sys

sys.dont_write_bytecode, sys.pycache_prefix = False, sys.argv[1]
for module in sys.argv[2:]:
    for loaded in [name for name in sys.modules if name.startswith("approvals.policy")]:
        del sys.modules[loaded]
    print(importlib.import_module(module).__name__)
"""


def run(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_one_new_file_changes_a_verdict(tmp_path):
    uses = ["Dataset()", "import_set(f, 'csv')", "import_set(f, format=kind)", "formats"]
    programs = [f"import tablib\ntablib.{use}" for use in uses]
    before = run(JUDGE, tmp_path, *programs).stdout.splitlines()

    (tmp_path / "tablib.py").write_text(EXAMPLE)
    after = run(JUDGE, tmp_path, *programs).stdout.splitlines()

    assert before == ["review unrecognised"] * 4
    assert after == ["allow", "allow", "review deserialisation", "review unrecognised"]


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("import a_module_that_is_missing", "ModuleNotFoundError"),
        ("registry.FILE_CALLS.reads('numpy.save')", "`numpy.save` has two rules"),
        ("registry.REEXPORTED.update(joblib='json')", "`joblib` has two rules"),
        # In each of these, one table would hide another's rule.
        ("registry.CALLS.add('numpy.save', print)", "`numpy.save` has two rules"),
        ("registry.CALLS.add('yaml.load', print)", "`yaml.load` has two rules"),
        ("registry.FILE_METHODS.reads('query')", "`query` has two rules"),
        ("registry.NETWORK.names.add('pip')", "`pip` has two rules"),
        ("registry.NETWORK.attributes.add('rmtree')", "`rmtree` has two rules"),
    ],
)
def test_nothing_is_judged_if_a_file_of_rules_fails_to_load(tmp_path, source, error):
    imports = "from approvals.policy.python.engine import registry\n"
    (tmp_path / "broken.py").write_text(imports + source)

    result = run(JUDGE, tmp_path, "print(1)")

    assert error in result.stderr
    assert result.stdout == ""


def test_every_module_can_be_imported_first(tmp_path):
    files = sorted(ROOT.glob("approvals/policy/**/*.py"))
    dotted = (".".join(file.relative_to(ROOT).with_suffix("").parts) for file in files)
    modules = [name.removesuffix(".__init__") for name in dotted]

    result = run(IMPORT_EACH_FIRST, tmp_path, *modules)

    assert "approvals.policy.rules" in modules
    assert result.stdout.split() == modules, result.stderr
