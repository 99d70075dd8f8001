"""A destructive finding names the files, and an approval covers no others. Nothing here is run."""

import pytest

from approvals.policy.analysis import analyse
from approvals.policy.findings import Category, EarlierCell, Harm
from approvals.policy.rules import PRESETS, parse_policy
from sandbox.blocks import Block, Language

EDITS = Harm.CONTENT | Harm.PERMISSIONS
INPUTS = ["upi.csv", "b.csv", ".hidden.csv", "old.gz", "shop.db", "data/q1.csv", "data/q10.csv"]
IN_DATA = ("data/q1.csv", "data/q10.csv")
PRELUDE = "import glob, os, shutil, sqlite3, subprocess; from pathlib import Path\n"
STANDARD = parse_policy(PRESETS["standard"])


def block_of(code):
    """`$ ` marks a shell command."""
    if code.startswith("$ "):
        return Block(Language.SHELL, code[2:])
    return Block(Language.PYTHON, PRELUDE + code)


@pytest.fixture
def workspace(workspace_of):
    return workspace_of(dict.fromkeys([*INPUTS, "out.txt"], ""), INPUTS)


@pytest.fixture
def harms(workspace):
    def harms(code, workspace=workspace):
        findings = analyse([block_of(code)], workspace).findings
        return [finding for finding in findings if finding.category is Category.DESTRUCTIVE]

    return harms


ROUTES = {
    ("Deletes your input `upi.csv`.", ~Harm.NONE): [
        "os.remove('upi.csv')",
        "os.unlink(path='/workspace/data/../upi.csv')",
        "(Path('.') / 'upi.csv').unlink()",
        "def drop(name):\n    os.remove(name)\ndrop('upi.csv')",
        "os.system('rm -f upi.csv')",
        "subprocess.run(['rm', 'upi.csv'])",
        "$ rm -f -- upi.csv",
        "$ cd data; unlink ../upi.csv",
        "$ sudo shred -n 3 -u upi.csv",
        "$ sh -c 'rm upi.csv'",
    ],
    ("Moves your input `upi.csv` to `new`.", Harm.MOVE): [
        "os.rename('upi.csv', 'new')",
        "shutil.move(src='upi.csv', dst='new')",
        "Path('upi.csv').replace('new')",
        "$ mv upi.csv new",
        "$ mv -t new upi.csv",
    ],
    ("Replaces your input `upi.csv` with a packed or unpacked copy.", Harm.REPACKING | Harm.MOVE): [
        "$ gzip upi.csv",
        "$ zip -m all.zip upi.csv",
        "$ tar czf all.tgz upi.csv --remove-files",
    ],
    ("Overwrites your input `upi.csv`.", EDITS): [
        "df.to_csv('upi.csv')",
        "os.replace('out.txt', 'upi.csv')",
        "$ mv made/upi.csv .",
        "$ gunzip -f upi.csv.gz",
        "$ dd if=b.csv of=upi.csv",
        "$ sort upi.csv > upi.csv",
    ],
    ("Changes your input `upi.csv`.", EDITS): [
        "open('upi.csv', 'a')",
        "$ sed -i s/a/b/ upi.csv",
        "$ dos2unix upi.csv",
    ],
    ("Truncates your input `upi.csv`.", EDITS | Harm.EMPTYING): [
        "os.truncate('upi.csv', 0)",
        "$ truncate -r b.csv upi.csv",
    ],
    ("Changes the permissions of your input `upi.csv`.", Harm.PERMISSIONS): [
        "os.chmod('upi.csv', 0o755)",
        "shutil.copymode('b.csv', 'upi.csv')",
        "Path('upi.csv').chmod(0o755)",
        "$ chmod 755 upi.csv",
        "$ chmod -x upi.csv",
    ],
}


@pytest.mark.parametrize(("said", "code"), [(k, code) for k in ROUTES for code in ROUTES[k]])
def test_each_route_gives_one_finding_that_names_the_file(harms, said, code):
    assert [(f.message, f.harm, f.paths) for f in harms(code)] == [(*said, ("upi.csv",))]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("$ sqlite3 shop.db 'DROP TABLE a'", "Drops a table from"),
        ("sqlite3.connect('shop.db').execute('drop table if exists a')", "Drops a table from"),
        ("sqlite3.connect('shop.db').execute('delete from a')", "Deletes rows from"),
        ("sqlite3.connect('shop.db').execute('create table a (b)')", "Changes"),
    ],
)
def test_sql_names_its_database(harms, code, message):
    (finding,) = harms(code)

    assert finding.message == f"{message} your input `shop.db`."
    assert (finding.paths, finding.harm) == (("shop.db",), EDITS)


@pytest.mark.parametrize(
    ("code", "paths"),
    [
        ("$ rm *.csv", ("b.csv", "upi.csv")),
        ("$ rm data/q?.csv", ("data/q1.csv",)),
        ("$ rm -r da*", IN_DATA),
        ("$ mv data old", IN_DATA),
        ('$ cd data; for f in *.csv; do sed -i 1d "$f"; done', IN_DATA),
        ("$ find . -name 'q*.csv' -type f -delete", IN_DATA),
        ("$ find . -name q1.csv -delete", ("data/q1.csv",)),
        ("$ find . -maxdepth 1 -name '*.csv' | xargs rm", (".hidden.csv", "b.csv", "upi.csv")),
        ("$ find data -name '*.csv' -exec rm {} +", IN_DATA),
        ("shutil.rmtree('data/')", IN_DATA),
        ("for f in glob.glob('*.csv'): os.remove(f)", ("b.csv", "upi.csv")),
        ("for f in Path('.').rglob('q*'): f.unlink()", IN_DATA),
        ("os.chdir('data'); os.remove('q1.csv')", ("data/q1.csv",)),
        ("os.system('rm data/*')", IN_DATA),
    ],
)
def test_a_glob_or_a_folder_covers_just_what_it_matches(harms, code, paths):
    (finding,) = harms(code)

    assert finding.paths == paths
    assert finding.message.startswith("May ")


@pytest.mark.parametrize(
    "code",
    [
        "os.remove(input())",
        "os.remove(f'{df.name}.csv')",
        "list(map(os.remove, names))",
        "atexit.register(os.remove, name)",
        "os.remove('upi.csv', dir_fd=folder)",
        "for f in os.listdir('.'):\n    if f.endswith('.tmp'): os.remove(f)",
        "glob.glob('data/*')\nfor f in Path('data').iterdir(): f.unlink()",
        "shutil.copytree('backup', 'data', dirs_exist_ok=True)",
        "subprocess.run(['rm', 'upi.csv'], cwd='made')",
        "os.system('cd made && rm upi.csv')",
        "os.utime('upi.csv')",
        "$ rm $(cat list.txt)",
        "$ find . -name '*.csv' -mtime +30 -delete",
        "$ find . ! -name upi.csv -exec rm {} +",
    ],
)
def test_what_analysis_cannot_tell_is_flagged_and_covers_nothing(harms, code):
    assert [(f.paths, f.harm) for f in harms(code)] == [((), Harm.NONE)]


@pytest.mark.parametrize(
    "code",
    [
        "subprocess.run(['rm', '*.csv', 'not upi.csv'])",
        "$ rm data",
        "$ rm '*.csv'",
        "$ mv -n out.txt upi.csv",
    ],
)
def test_what_only_seems_to_name_an_input_harms_nothing(harms, code):
    assert harms(code) == []


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("$ echo > t; rm t ../t", "Deletes the session's own file `t`, and `../t`."),
        ("$ rm upi.csv b.csv", "Deletes your inputs `b.csv` and `upi.csv`."),
        ("$ rm *.csv data/* old.gz", "May delete your inputs `b.csv`, `data/q1.csv` and 3 more."),
        (
            "$ rm b.csv out.txt",
            "Deletes your input `b.csv`, and the session's own file `out.txt`.",
        ),
        (
            "os.remove(f'{x}.csv')",
            "Deletes files whose names are only known at run time (`*.csv`).",
        ),
    ],
)
def test_the_sentence_says_whose_the_files_are(harms, code, message):
    assert [finding.message for finding in harms(code)] == [message]


def test_a_move_over_another_input_covers_each_for_its_own_harm(harms):
    assert {(f.paths, f.harm) for f in harms("$ mv upi.csv b.csv")} == {
        (("upi.csv",), Harm.MOVE),
        (("b.csv",), EDITS),
    }


@pytest.mark.parametrize(("count", "covered"), [(50, 50), (51, 0)])
def test_too_many_files_to_read_are_counted_and_not_covered(harms, workspace_of, count, covered):
    names = [f"data/{number}.csv" for number in range(count)]

    (finding,) = harms("$ rm -r data", workspace_of(dict.fromkeys(names, ""), names))

    assert finding.message.endswith(f"and {count - 2} more.")
    assert len(finding.paths) == covered


@pytest.mark.parametrize("cell", ["drop('upi.csv')", "!rm upi.csv", "%rm upi.csv"])
def test_a_cell_names_the_file_too(workspace, cell):
    earlier = [EarlierCell([block_of("def drop(name):\n    os.remove(name)")], workspace, True)]

    findings = STANDARD.judge([Block(Language.PYTHON, cell)], workspace, earlier).findings

    assert [f.paths for f in findings if f.category is Category.DESTRUCTIVE] == [("upi.csv",)]


def test_an_uncalled_function_is_not_flagged_again_when_its_file_appears(workspace_of, workspace):
    first = block_of("def tidy():\n    os.remove('out.txt')")
    earlier = [EarlierCell([first], workspace_of({}), True)]

    assert STANDARD.judge([Block(Language.PYTHON, "1")], workspace, earlier).findings == ()
