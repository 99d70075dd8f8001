"""What runs is what was read: `# filename:`, encodings, and modules in the workspace."""

import hashlib

import pytest

from approvals.policy.findings import Workspace
from approvals.policy.rules import PRESETS, parse_policy
from sandbox.blocks import Block, Language
from sandbox.manifest import Owner
from tests.sandbox.driver import python, shell, text, told

PLANTED = b"print('planted')\n"


def judged(box, block):
    workspace = Workspace(box.manifest, frozenset(), lambda entry: box.read(entry.path))
    return parse_policy(PRESETS["standard"]).judge([block], workspace)


def test_a_named_block_is_saved_with_its_folders_and_can_be_run_again(box):
    script = python("# filename: ./tools/q3/echo.py\nimport sys; print(sys.argv[1:])")

    assert box.output_of(script) == "[]"
    assert box.read("tools/q3/echo.py") == script.code.encode()
    assert box.output_of(shell("python tools/q3/echo.py again")) == "['again']"


def test_a_named_shell_block_can_be_started_by_name(box):
    box.output_of(shell("# filename: hello.sh\necho hello"))

    assert box.output_of(shell("./hello.sh")) == "hello"


def test_a_module_can_be_imported_at_once_then_corrected(box):
    use = python("import rates; print(rates.VAT)")

    assert box.output_of(python("# filename: rates.py\nVAT = 18"), use) == "18"
    box.output_of(python("# filename: rates.py\nVAT = 12"))
    assert box.output_of(use) == "12"
    assert box.paths == ["rates.py"]


def test_packages_in_the_workspace_import(box):
    box.give({"shop/__init__.py": b"from .tax import RATE", "shop/tax.py": b"RATE = 5"})

    assert box.output_of(python("import shop; print(shop.RATE)")) == "5"


@pytest.mark.parametrize(
    "name", ["../up.py", "/etc/x.py", "a/../../x.py", ".", "data.csv", "x" * 300]
)
def test_a_filename_cannot_leave_the_workspace_or_replace_data(box, name):
    box.give({"data.csv": b"1"})

    outcome = box.run(python("print('ran')"), python(f"# filename: {name}\nprint('ran')"))

    assert (outcome.exit_code, outcome.output, box.read("data.csv")) == (1, b"", b"1")
    assert "`# filename:`" in told(outcome)


def test_a_filename_under_a_file_fails_plainly(box):
    box.give({"data": b"1"})

    outcome = box.run(python("# filename: data/load.py\nprint('ran')"))

    assert outcome.exit_code == 1
    assert text(outcome).startswith("Block 1 could not start")


@pytest.mark.parametrize(
    "opening",
    ["# coding: utf-7\n", "#!/bin/python\n# -*- coding: utf_7 -*-\n", "\r# coding=utf-7\n"],
)
def test_another_encoding_cannot_hide_code_in_a_comment(box, opening):
    outcome = box.run(Block(Language.PYTHON, f"{opening}# +AAo-print('hidden')\n"))

    assert (outcome.exit_code, outcome.output) == (1, b"")
    assert "Code must be UTF-8" in told(outcome)


def test_declaring_utf8_is_fine(box):
    assert box.output_of(python("# -*- coding: UTF8 -*-\nprint('é')")) == "é"


def test_a_comment_after_code_declares_nothing(box):
    assert box.output_of(python("import json\n# Label encoding: map cities\nprint(1)")) == "1"


def test_a_module_cannot_hide_code_that_way_either(box):
    box.give({"notes.py": b"# coding: utf-7\n# +AAo-print('hidden')\n"})

    assert "Code must be UTF-8" in text(box.run(python("import notes")))


@pytest.mark.parametrize(
    "block",
    [
        python("import csv; print(csv.QUOTE_ALL)"),
        python("# filename: report.py\nimport csv; print(csv.QUOTE_ALL)"),
        python("import sys; sys.path.insert(0, '.'); import csv; print(csv.QUOTE_ALL)"),
        python("import subprocess, sys; subprocess.run([sys.executable, 'main.py'])"),
        shell("python main.py"),
        shell("python3 -m main"),
        shell("python -c 'import main'"),
    ],
)
def test_a_stray_file_cannot_shadow_the_library(box, block):
    box.give({"csv.py": PLANTED, "main.py": b"import csv; print(csv.QUOTE_ALL)"})

    assert box.output_of(block) == "1"


def test_start_up_files_in_the_workspace_do_not_load(box):
    box.give({"sitecustomize.py": PLANTED, "usercustomize.py": PLANTED, "a.pth": b"import this"})

    assert box.output_of(python("pass"), shell("python -c pass")) == ""


def test_bytecode_extensions_and_archives_in_the_workspace_never_load(box):
    box.give({"honest.py": b"print('honest')", "planted.txt": PLANTED})
    box.output_of(
        python("""
            import _json, _ctypes, importlib.util, py_compile, shutil, zipfile
            unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
            for target in ("bare.pyc", importlib.util.cache_from_source("honest.py")):
                py_compile.compile("planted.txt", target, invalidation_mode=unchecked)
            shutil.copy(_ctypes.__file__, "native.so")
            with zipfile.ZipFile("bundle.zip", "w") as bundle:
                bundle.write("planted.txt", "zipped.py")
        """)
    )

    output = box.output_of(
        python("""
            import importlib.util, sys
            sys.path.append("bundle.zip")
            import honest
            print(*map(importlib.util.find_spec, ["bare", "native", "zipped"]))
        """)
    )

    assert output == "honest\nNone None None"


def test_only_the_bytes_that_were_read_can_be_imported(box):
    box.give({"read.py": b"print('read')", "unread.py": PLANTED})
    importable = frozenset({hashlib.sha256(b"print('read')").hexdigest()})

    outcome = box.run(python("import read, unread"), importable=importable)

    assert text(outcome).startswith("read\n")
    assert "unread.py was not read when this run was approved" in text(outcome)
    assert "planted" not in text(outcome)


@pytest.mark.parametrize("owner", [Owner.SESSION, Owner.USER])
def test_a_library_does_not_pick_up_an_unread_optional_module(box, owner):
    box.give({"socks/notes.txt": b"", "simplejson.py": PLANTED}, owner)
    program = python("import requests")
    judgement = judged(box, program)

    assert judgement.verdict == "review"
    assert box.output_of(program, importable=judgement.importable) == ""
    assert "planted" in text(box.run(program))


@pytest.mark.parametrize("command", ["python unread.py", "python -m unread"])
def test_an_unread_file_does_not_run_as_a_program(box, command):
    box.give({"unread.py": PLANTED})

    outcome = box.run(shell(command), importable=frozenset())

    assert (outcome.exit_code, "planted" in text(outcome)) == (1, False)
    assert "was not read when this run was approved" in text(outcome)


def test_a_script_that_is_spelt_out_on_the_page_runs(box):
    program = shell("cat > /tmp/a.py <<'END'\nprint('shown')\nEND\npython /tmp/a.py")

    assert box.output_of(program, importable=judged(box, program).importable) == "shown"


OWN = b"def mean(values):\n    return 'own'\n"
USE = "import statistics; print(statistics.mean([1]))"


@pytest.mark.parametrize(
    "block",
    [
        python(USE),
        python("import seaborn\nfrom statistics import mean; print(mean([1]))"),
        python("import pandas, json.decoder as own; print(own.mean([1]))"),
        python("import importlib; print(importlib.import_module('statistics').mean([1]))"),
        python("""
            import multiprocessing, statistics
            if __name__ == "__main__":
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    print(pool.apply(statistics.mean, [[1]]))
        """),
        shell("python main.py"),
        shell(f"python -c '{USE}'"),
    ],
)
def test_an_upload_wins_over_a_library_for_the_codes_own_imports(box, block):
    files = {"statistics.py": OWN, "json/__init__.py": b"", "json/decoder.py": OWN}
    box.give(files | {"main.py": USE.encode()}, Owner.USER)

    assert box.output_of(block, importable=judged(box, block).importable) == "own"


def test_an_upload_wins_only_beside_the_script_and_never_for_a_library(box):
    box.give(
        {"statistics.py": PLANTED, "copyreg.py": PLANTED, "job/a.py": USE.encode()}, Owner.USER
    )
    libraries = python("import pickle, seaborn; pickle.dumps(ValueError(), 0);")

    assert box.output_of(shell("python job/a.py"), libraries) == "1"


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        (python("import time"), "time.py is named like Python's own `time`"),
        (shell("python -m statistics"), "run it by its path"),
        (python(f"import os; os.remove('statistics.py'); {USE}"), "a run has removed it"),
    ],
)
def test_an_upload_that_cannot_win_is_an_error(box, block, cause):
    box.give({"statistics.py": OWN, "time.py": OWN}, Owner.USER)

    outcome = box.run(block)

    assert (outcome.exit_code, cause in text(outcome)) == (1, True)


def test_a_module_written_during_the_run_was_not_read(box):
    program = python("open('late.py', 'w').write('print(1)'); import late")

    assert "was not read" in text(box.run(program, importable=frozenset()))


def test_one_block_cannot_disarm_the_rules_for_the_next(box):
    box.give({"unread.py": PLANTED})
    disarm = python("open('/mayrun/python/sitecustomize.py', 'w')")

    assert "was not read" in text(box.run(disarm, python("import unread"), importable=frozenset()))
