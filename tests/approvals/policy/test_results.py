import hashlib

import pytest

from approvals.policy.common.harms import Deed
from approvals.policy.findings import Category, Finding, Harm
from approvals.policy.results import Shown, judge_result
from approvals.policy.rules import PRESETS, parse_policy
from sandbox.blocks import Block, Language
from sandbox.manifest import Entry, Manifest, Owner

STANDARD = parse_policy(PRESETS["standard"])


def file(path, text="new", **rest):
    return Entry(path, size=len(text), sha256=hashlib.sha256(text.encode()).hexdigest(), **rest)


SALES, UTILS = file("sales.csv", "old", owner=Owner.USER), file("utils.py", owner=Owner.USER)


def judged(after, before=(), shown=None, policy=STANDARD, work_dir=True):
    manifests = Manifest.of(before), Manifest.of(after)
    return judge_result(policy, *manifests, shown or Shown(), may_reach_a_folder=work_dir)


def said(*arguments, **options):
    return [each.message for each in judged(*arguments, **options).objections]


@pytest.mark.parametrize(
    ("after", "harm", "verb"),
    [
        ([], Harm.DELETION, "Deletes"),
        ([file("sales.csv/x")], Harm.DELETION, "Deletes"),
        ([file("sales.csv")], Harm.CONTENT, "Overwrites"),
        ([file("sales.csv", "")], Harm.EMPTYING, "Empties"),
        (
            [file("sales.csv", "old", executable=True)],
            Harm.PERMISSIONS,
            "Changes the permissions of",
        ),
    ],
)
def test_an_approval_covers_only_the_file_and_the_harm_that_it_named(after, harm, verb):
    def under(path, named):
        finding = Finding(0, 1, Category.DESTRUCTIVE, "", (path,), Harm(named))
        return said(after, [SALES], Shown(findings=[finding]), work_dir=False)

    assert under("sales.csv", harm) == []
    assert under("sales.csv", ~harm & ~Harm.REPACKING) == [f"{verb} your input `sales.csv`."]
    assert under("other.csv", ~Harm.NONE) == [f"{verb} your input `sales.csv`."]


def approved_to(deed, *paths):
    return Shown(findings=[Finding(0, 1, Category.DESTRUCTIVE, "", paths, deed.harm)])


def test_leave_to_move_a_file_is_not_leave_to_lose_it():
    other, shown = (
        file("b.csv", "b", owner=Owner.USER),
        approved_to(Deed.MOVE, "sales.csv", "b.csv"),
    )

    assert said([file("done", "b")], [SALES, other], shown) == ["Deletes your input `sales.csv`."]
    assert said([file("sales.csv"), file("sales.bak", "old")], [SALES], shown) == []
    assert said([file("x/sales.csv", "old")], [SALES]) == [
        "Moves your input `sales.csv` to `x/sales.csv`."
    ]


def test_leave_to_unpack_a_file_covers_its_loss_only_if_something_came_of_it():
    shown = approved_to(Deed.REPACK, "sales.csv")

    assert said([file("sales.csv.gz")], [SALES], shown) == []
    assert said([file("sales.csv.gz", "")], [SALES], shown) == ["Deletes your input `sales.csv`."]


def test_leave_to_overwrite_a_file_covers_neither_an_empty_one_nor_a_failed_runs():
    shown, manifests = approved_to(Deed.OVERWRITE, "sales.csv"), ([SALES], [file("sales.csv")])

    failed = judge_result(
        STANDARD, *map(Manifest.of, manifests), shown, may_reach_a_folder=True, has_succeeded=False
    )

    assert failed.verdict == "review"
    assert said([file("sales.csv", "")], [SALES], shown) == ["Empties your input `sales.csv`."]


def test_a_copy_of_the_users_own_module_or_program_is_not_held():
    theirs = [UTILS, file("usb.csv", "rows", executable=True, owner=Owner.USER)]
    copies = [file("backup/utils.py"), file("copy.csv", "rows", executable=True)]

    assert said([*theirs, *copies], theirs) == []


@pytest.mark.parametrize("owner", [Owner.SESSION, Owner.WRITABLE])
@pytest.mark.parametrize("after", [[], [file("a.csv")]])
def test_the_sessions_own_and_writable_files_change_freely(owner, after):
    assert judged(after, [file("a.csv", "old", owner=owner)]).verdict == "allow"


@pytest.mark.parametrize(
    "path",
    r"""
    conftest.py tests/Conftest.PY Makefile sub/makefile asyncio.py simplejson.py json/__init__.py
    scripts/random.py .vscode/tasks.json .mcp.json .github/workflows/ci.yml a/.envrc GIT~1/config
    out\.git\hooks\x Makefile. Makefile::$DATA pyproject.toml requirements-dev.txt package.json
    AGENTS.md CLAUDE.md Dockerfile test_all.py sitecustomize.py x.pth fast.cpython-311.so run.BAT
    node_modules/a/index.js .git/.DS_Store Jenkinsfile noxfile.py vite.config.ts
    utils/__init__.py data/CACHEDIR.TAG data/conda-meta/history
    """.split(),  # noqa: SIM905
)
def test_a_file_that_the_hosts_tools_would_run_is_held_only_on_its_way_to_a_folder(path):
    after = [UTILS, file(path, "planted")]

    assert [each.path for each in judged(after, [UTILS]).objections] == [path]
    assert judged(after, [UTILS], work_dir=False).verdict == "allow"


@pytest.mark.parametrize(
    "path",
    """
    plot.py analysis/clean.py helpers/__init__.py chart.png test_data.csv test.csv config.json
    report.md README.md results/requirements_analysis.txt run.sh build/summary.csv model.pkl
    random.csv email.txt environment.csv makefile_notes.txt 2026~1.final.csv tasks.csv
    data/.DS_Store __MACOSX/data/._a.csv
    """.split(),  # noqa: SIM905
)
def test_an_ordinary_new_file_is_not_held(path):
    assert said([file(path)]) == []


def test_a_new_execute_bit_is_held():
    program = file("tool", executable=True)

    assert said([program]) == ["Plants `tool`: it is marked as a program."]
    assert said([program], [file("tool", "older", executable=True, owner=Owner.WRITABLE)]) == []


@pytest.mark.parametrize("planted", [file("simplejson.py"), file("tool", executable=True)])
def test_releasing_a_planted_file_does_not_cover_its_next_version(planted):
    released = file(planted.path, "harmless", executable=planted.executable)

    assert [each.path for each in judged([planted], [released]).objections] == [planted.path]


def test_a_package_file_beside_the_users_code_is_held():
    theirs = file("app/jobs/main.py", owner=Owner.USER)
    added = [file(f"{folder}/__init__.py") for folder in ("app", "app/jobs", "app/new")]

    held = judged([theirs, *added], [theirs]).objections

    assert [each.path for each in held] == ["app/__init__.py", "app/jobs/__init__.py"]


def test_a_planted_file_passes_only_as_the_very_block_that_a_person_read():
    code = "# filename: ./conftest.py\nprint(1)\n"
    shown = Shown([Block(Language.PYTHON, code)])

    assert said([file("conftest.py", code)], shown=shown) == []
    assert said([file("conftest.py", code + "more()")], shown=shown) != []
    assert said([file("tests/conftest.py", code)], shown=shown) != []


STORED_ALLOW_ALL = PRESETS["allow-all"].replace('planted_files = "allow"\n', "")


@pytest.mark.parametrize(
    ("text", "deleting", "planting"),
    [
        (STORED_ALLOW_ALL, "allow", "allow"),
        (STORED_ALLOW_ALL.replace('install = "allow"', ""), "allow", "review"),
        ('version = 1\nname = "old"', "review", "review"),
        ('version = 1\nname = "a"\n[categories]\ndestructive = "deny"', "deny", "review"),
        ('version = 1\nname = "b"\nplanted_files = "deny"', "review", "deny"),
    ],
)
def test_the_policy_decides_and_what_it_does_not_name_is_reviewed(text, deleting, planting):
    policy = parse_policy(text)

    assert judged([], [SALES], policy=policy).verdict == deleting
    assert judged([file("Makefile")], policy=policy).verdict == planting
