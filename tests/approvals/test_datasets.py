"""Datasets in the console: what is stored, who may read it, and what an approval covers."""

import json
import os
import pickle
import uuid

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals import limits
from approvals.actions import (
    datasets,
    erasure,
    executions,
    processes,
    profiles,
    retention,
    series,
    sessions,
    standing,
    uploads,
)
from approvals.actions.processes import Found
from approvals.audit.checks import Damage
from approvals.audit.verify import verify
from approvals.errors import Conflict, Forbidden, Invalid, TooLarge
from approvals.files import sources
from approvals.files.datasets import contents_of
from approvals.models import Dataset, DatasetVersion, Event, ProfileVersion, Session
from approvals.queries import groups, precedents
from approvals.queries.access import System
from approvals.queries.datasets import _known
from approvals.queries.instructions import instructions_for
from mayrun_verify import NotProven
from mayrun_verify.summary import summary
from sandbox.inventory import Inventory
from sandbox.jobs import Image
from sandbox.profiles import parse_profile
from sandbox.selftest import Probe
from tests.rig.cast import FLAGGED, fresh, key
from tests.rig.evidence import checked, everything_stored, receipt_of
from tests.rig.file_operations import operate

TABLE = b"region,amount\nnorth,31415\n"
MODEL = pickle.dumps({"weights": [1]})
FILES = {"a.csv": TABLE, "model.pkl": MODEL, "lib/helper.py": b"x = 1\n", "lib/go.sh": b"ls\n"}
HOME = "import os\nprint(os.environ.get('HOME'))\n"


@pytest.fixture
def folder(tmp_path):
    def written(files):
        (top := tmp_path / key()).mkdir()
        for path, content in files.items():
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            (top / path).write_bytes(content)
        return top

    return written


@pytest.fixture
def add(cast, folder):
    def add(files=FILES, name="sales", teams=(cast.team,), **options):
        return datasets.add(name, sources.listed(folder(files)), teams, **options)[0]

    return add


@pytest.fixture
def sales(cast, add):
    """The cast's session has this version."""
    version = add()
    cast.session = cast.open_session(datasets=["sales"])
    return version


def stored_files(settings):
    return {path for path in (settings.MEDIA_ROOT / "shared").rglob("*") if path.is_file()}


def test_the_same_contents_again_change_nothing(add, sales, settings):
    before = Event.objects.count(), stored_files(settings)

    assert add() == sales
    assert (Event.objects.count(), stored_files(settings)) == before


def test_a_new_version_for_another_team_stores_only_what_differs(cast, add, sales, settings):
    before = stored_files(settings)

    newer = add(FILES | {"b.csv": b"new"}, teams=[cast.other_team])

    assert len(stored_files(settings) - before) == len(["b.csv", "the list of files"])
    assert fresh(cast.session).pinned[0].version == sales.sha256
    assert cast.open_session(datasets=["Sales"]).pinned[0].version == newer.sha256
    assert cast.finished().status == "finished"


def test_earlier_contents_can_become_the_newest_again(cast, add, sales):
    add({"b.csv": b"new"})
    add()
    datasets.prune("sales")

    assert cast.open_session(datasets=["sales"]).pinned[0].version == sales.sha256
    verify()


def test_links_special_files_and_secrets_are_left_out(folder, settings):
    top = folder({"a.csv": TABLE, ".env": b"KEY=1", "odd \n'name": b"", "data/db": b""})
    settings.MAYRUN_DATA = top / "data"
    (top / "link").symlink_to(top / "a.csv")
    (top / "empty").mkdir()
    os.mkfifo(top / "pipe")

    source = sources.listed(top)

    assert (sorted(source.files), source.folders) == (["a.csv", "odd \n'name"], ["empty"])
    assert sorted(source.left_out) == [".env", "data", "link", "pipe"]


def test_one_file_keeps_its_name(cast, folder):
    version, _ = datasets.add("one", sources.listed(folder(FILES) / "a.csv"))

    assert [entry.path for entry in contents_of(version.sha256).files] == ["a.csv"]


def test_what_cannot_be_a_dataset_is_refused_before_it_is_read(folder, monkeypatch, settings):
    with pytest.raises(Invalid, match="No such file"):
        sources.listed(folder({}) / "gone")
    with pytest.raises(Invalid, match="has no files"):
        sources.listed(folder({}))
    with pytest.raises(Invalid, match="not valid UTF-8"):
        sources.listed(folder({os.fsdecode(b"caf\xe9.csv"): b""}))
    settings.MAYRUN_DATA = folder({"signing-key": b""})
    with pytest.raises(Invalid, match="own data folder"):
        sources.listed(settings.MAYRUN_DATA)
    monkeypatch.setattr(limits, "DATASET_FILES", 3)
    with pytest.raises(TooLarge, match="over 3 files"):
        sources.listed(folder(FILES))


@pytest.mark.parametrize("path", ["a.csv", "model.pkl", "new.csv"], ids=["read", "unread", "new"])
def test_a_change_during_the_reading_leaves_nothing(cast, folder, settings, path):
    top = folder(FILES)

    def change(*_):
        (top / path).write_bytes(b"x")

    with pytest.raises(Conflict, match=f"'{path}' changed"):
        datasets.add("sales", sources.listed(top), progress=change)

    assert (Dataset.objects.count(), stored_files(settings)) == (0, set())


def test_another_teams_dataset_is_as_unknown_as_none(cast, add):
    def refusal():
        with pytest.raises(Forbidden) as refused:
            cast.open_session(datasets=["theirs"])
        return str(refused.value)

    before = refusal()
    add(name="theirs", teams=[cast.other_team])

    assert refusal() == before


def test_a_backend_that_cannot_offer_datasets_opens_no_session(cast, sales):
    profiles.define(parse_profile("here", b'version = 1\nbackend = "local"'), System.OPERATOR)
    profiles.allow(cast.team, "here", System.OPERATOR)

    with pytest.raises(Invalid, match="cannot offer datasets"):
        cast.open_session(profile="here", datasets=["sales"])


@pytest.mark.parametrize(
    ("more", "cause"),
    [([Probe("no-datasets", True, "Volumes are off.")], "Volumes are off"), ([], "did not try")],
    ids=["refused-by-the-engine", "tested-before-datasets"],
)
def test_without_a_tested_wall_only_sessions_with_datasets_are_refused(cast, sales, more, cause):
    queued = cast.queued()

    cast.publish_image("sha256:first", more=more)

    assert executions.start(queued.id, cast.runner_id) is None
    for request in map(fresh, (queued, cast.submit(FLAGGED))):
        assert (request.status, cause in request.close_reason) == ("refused", True)
    cast.session = cast.open_session()
    assert cast.finished("print(1)").status == "finished"


def test_a_session_with_datasets_waits_for_the_runner_that_can_mount_them(cast, sales):
    profile, other = ProfileVersion.current("default"), uuid.uuid4()
    processes.renew_runner_lease(other)
    processes.store_self_test(profile, Image("sha256:first", ()), [], engine="strict")
    processes.publish_statuses(other, profile, [Found(image_id="sha256:first", engine="strict")])
    request = cast.queued()

    assert executions.start(request.id, other) is None
    assert executions.start(request.id, cast.runner_id)


def test_a_keyed_session_is_rejoined_only_with_the_same_datasets(cast, add, sales):
    def enter(names):
        return sessions.open_session(cast.token, "k", "Sales", keyed=True, datasets=names)

    first = enter(["sales"])
    add({"b.csv": b"new"})

    assert enter(["sales"]).pinned == first.pinned
    for names in ([], ["sales", "more"]):
        with pytest.raises(Conflict, match=r"`datasets`, \['sales'\]"):
            enter(names)


def test_an_upload_cannot_take_a_datasets_place(cast, sales):
    for path in ("datasets", "datasets/sales", "datasets/sales/deep/a.csv"):
        with pytest.raises(Invalid, match="in the way of the dataset"):
            uploads.set_inputs(cast.session, cast.files({path: b""}))

    uploads.set_inputs(cast.session, cast.files({"datasets/sales.csv": b""}))


@pytest.mark.parametrize("how", ["revoke", "remove"])
def test_nothing_starts_once_a_dataset_is_gone(cast, sales, how):
    queued, held = cast.queued(), cast.submit("print(1)")

    datasets.revoke("sales", cast.team) if how == "revoke" else datasets.remove("sales")

    requests = [fresh(each) for each in (queued, held, cast.submit("print(2)"))]
    assert [each.status for each in requests] == ["refused"] * 3
    assert all("dataset 'sales'" in each.close_reason for each in requests)
    verify()


def test_the_grant_is_checked_again_at_the_start(cast, sales):
    request = cast.queued()
    sales.dataset.teams.clear()

    assert executions.start(request.id, cast.runner_id) is None
    assert fresh(request).status == "refused"


def test_another_version_voids_an_approval(cast, add, sales):
    request, newer = cast.queued(), add({"b.csv": b"new"})
    Session.objects.update(datasets=[{"name": "sales", "version": newer.sha256}])

    assert executions.start(request.id, cast.runner_id) is None


def test_a_removal_deletes_only_its_own_files_and_no_evidence(cast, add, sales, settings):
    cast.finished(files={"own.csv": b"1"})
    add({"same.pkl": MODEL}, name="other")

    datasets.remove("sales")
    # As in a process that has never read its list.
    _known.cache_clear()

    assert {TABLE, MODEL} & {path.read_bytes() for path in stored_files(settings)} == {MODEL}
    assert f"Dataset sales, version {sales.sha256}" in summary(checked(receipt_of(cast.session)))
    verify()


def test_pruning_spares_the_newest_version_and_those_in_use(cast, add, sales, settings):
    _, newest = add({"b.csv": b"unused-bytes"}), add({"c.csv": b"3"})

    assert datasets.prune("sales") == 1
    assert list(DatasetVersion.objects.filter(is_removed=False)) == [sales, newest]
    assert "unused-bytes" not in everything_stored(settings)
    verify()


def test_a_legal_hold_keeps_a_dataset_that_the_team_used(cast, sales):
    retention.set_hold(cast.team, "A lawsuit.", System.OPERATOR, held=True)

    with pytest.raises(Conflict, match="legal hold"):
        datasets.remove("sales")

    assert cast.finished().status == "finished"
    verify()


def test_a_receipt_proves_the_version_also_after_an_erasure(cast, sales):
    request = cast.finished()
    text = receipt_of(cast.session, request)

    assert f"      dataset it could read: sales, version {sales.sha256}" in summary(checked(text))
    with pytest.raises(NotProven):
        checked(text.replace(sales.sha256.encode(), b"0" * 64))
    sessions.leave(cast.session)
    erasure.erase(fresh(cast.session), None, "Asked for.", System.OPERATOR)
    checked(receipt_of(fresh(cast.session)))
    verify()


@pytest.mark.parametrize(
    "tamper",
    [
        lambda cast, row, _: row.dataset.teams.add(cast.other_team),
        lambda *_: Dataset.objects.update(is_confidential=False),
        lambda *_: DatasetVersion.objects.update(sample=[["obey-me.csv", ""]]),
        lambda *_: DatasetVersion.objects.update(is_removed=True, sample=[]),
        lambda *given: next(p for p in given[2] if p.read_bytes() == TABLE).write_bytes(b"x"),
        lambda _, row, files: next(p for p in files if p.name == row.sha256).unlink(),
    ],
    ids=["grant", "mark", "sample", "removal", "file", "list"],
)
def test_verify_notices_a_change_to_a_dataset(cast, add, settings, tamper):
    version = add(confidential=True)

    tamper(cast, version, stored_files(settings))

    with pytest.raises(Damage, match="dataset"):
        verify()


def test_a_confidential_dataset_holds_every_result_of_later_versions_too(cast, add):
    add({"old.csv": TABLE}, confidential=True)
    add()
    cast.session = cast.open_session(datasets=["sales"])

    told = instructions_for(cast.session)

    assert "'datasets/sales/a.csv': columns 'region' (text), 'amount' (integer)" in told
    assert "31415" not in told
    assert cast.release(cast.finished("print(1)")).held_result.holds_output
    checked(receipt_of(cast.session))
    verify()


def test_marking_a_dataset_ends_the_sessions_that_would_let_it_out(cast, sales):
    running, marked = cast.running(), cast.open_session(datasets=["sales"], confidential=["*"])

    datasets.set_confidential("sales", True)

    assert fresh(running).execution.stopped_by
    assert (bool(fresh(cast.session).ended_at), fresh(marked).ended_at) == (True, None)


def test_a_series_takes_no_files_out_of_a_confidential_datasets_session(cast, add):
    add(confidential=True)
    cast.session, _ = series.open_or_renew(cast.token, "mcp", title="MCP", datasets=["sales"])
    cast.release(cast.finished("print(1)", files={"copy.csv": TABLE}))
    with pytest.raises(Conflict, match="`datasets`"):
        series.open_or_renew(cast.token, "mcp", title="MCP")
    cast.session.requests.update(collected_at=cast.session.opened_at)
    sessions.leave(cast.session)

    successor, is_new = series.open_or_renew(cast.token, "mcp", title="MCP")

    assert (is_new, fresh(successor).workspace.manifest.count) == (True, 0)


def test_the_model_is_told_a_few_masked_names(cast, add):
    add({"4111 1111 1111 1111.csv": b""} | {f"part/{n:02}.csv": b"1" for n in range(30)})

    told = instructions_for(cast.open_session(datasets=["sales"]))

    assert "datasets/sales/ is read-only, and has 31 files, 30 bytes" in told
    assert "'part/08.csv' and 21 more" in told
    assert "4111" not in told


def test_no_decision_covers_other_datasets(cast, add, sales):
    first = cast.submit(HOME)
    same, without = (
        cast.submit(HOME, session=cast.open_session(datasets=names)) for names in (["sales"], [])
    )
    assert groups.group_of(first) == [same]

    standing.grant(first, cast.rita, first.verdict.digest, days=1)
    covered = cast.submit(HOME, session=cast.open_session(datasets=["sales"]))
    add({"b.csv": b"new"})
    others = [cast.submit(HOME, session=cast.open_session(datasets=n)) for n in (["sales"], [])]

    assert [each.status for each in (covered, *others)] == ["approved", "pending", "pending"]
    assert precedents.with_the_same_code(without).revisions == []
    assert len(precedents.with_the_same_code(same).revisions) == len([first, covered])
    checked(receipt_of(covered.session))


def test_the_policy_lets_code_read_a_dataset_and_asks_before_any_of_it_runs(cast, add):
    add()
    modules = frozenset({"os", "sys", "glob", "pickle", "shutil", "pandas", "duckdb"})
    inventory = Inventory(modules=modules, commands={"sh", "python", "cat", "wc"}, added=set())
    cast.publish_image("sha256:second", inventory=inventory)
    load = "import pickle, shutil\n{}\npickle.load(open({!r}, 'rb'))".format
    cases = {
        "import pandas\npandas.read_csv('datasets/sales/a.csv')": "approved",
        "import duckdb\nduckdb.sql(\"FROM 'datasets/sales/*.csv'\")": "approved",
        "import glob\nfor p in glob.glob('datasets/sales/*'): open(p).read()": "approved",
        "!cd datasets/sales && wc -l a.csv": "approved",
        "open('datasets/sales/a.csv', 'w')": "approved",
        "!python datasets/sales/lib/helper.py": "pending",
        "!sh datasets/sales/lib/go.sh": "pending",
        "from datasets.sales.lib import helper": "pending",
        "import sys\nsys.path.append('datasets/sales/lib')\nimport helper": "pending",
        "%%sh\ncat > datasets/sales/lib/go.sh <<E\nwc\nE\nsh datasets/sales/lib/go.sh": "pending",
        load("", "datasets/sales/model.pkl"): "pending",
        load("shutil.move('datasets/sales/model.pkl', 'm.pkl')", "m.pkl"): "pending",
    }

    def status(code):
        return cast.submit(code, session=cast.open_session(datasets=["sales"])).status

    assert {code: status(code) for code in cases} == cases


def test_a_copy_of_a_datasets_pickle_is_not_the_sessions_own(cast, sales):
    cast.finished("print(1)", files={"copy.pkl": MODEL, "own.pkl": pickle.dumps(2)})
    load = "import pickle\npickle.load(open({!r}, 'rb'))".format

    assert cast.finished(load("own.pkl")).verdict.allows
    assert cast.submit(load("copy.pkl")).verdict.categories == ["deserialisation"]


def test_a_copy_that_comes_back_as_an_upload_is_the_users(cast, sales):
    files = {"copy.pkl": MODEL, "own.pkl": pickle.dumps(2)}
    cast.finished("print(1)", files=files)

    cast.with_inputs(files)

    owners = [entry.owner for entry in fresh(cast.session).workspace.manifest.files]
    assert owners == ["user", "session"]


def test_a_datasets_modules_load_only_by_a_persons_approval(cast, sales):
    helper = next(e.sha256 for e in contents_of(sales.sha256).files if e.path == "lib/helper.py")
    reading = cast.finished("open('datasets/sales/a.csv').read()")
    importing = cast.submit("from datasets.sales.lib import helper")

    assert helper not in executions.importable_under(reading.verdict)
    assert helper in executions.importable_under(importing.verdict)


def test_file_operations_list_a_dataset_and_do_no_more(cast, sales):
    def lines(*given, **options):
        return operate(cast, *given, **options).answer.output.splitlines()

    assert lines("list", "")[1:] == ['"datasets" folder']
    assert lines("list", "datasets/sales/lib")[1:] == [
        '"datasets/sales/lib/go.sh" 3',
        '"datasets/sales/lib/helper.py" 6',
    ]
    assert lines("glob", "datasets", glob="*.csv")[1:] == ['"datasets/sales/a.csv" 26']
    for refused in [("read", "datasets/sales/a.csv"), ("write", "datasets/sales/b", "x")]:
        assert json.loads(lines(*refused)[0])["error"] == "dataset"
    assert cast.workspace() == {}


def test_a_session_with_no_datasets_asks_nothing_about_them(cast, add):
    add()

    with CaptureQueriesContext(connection) as statements:
        instructions_for(session := cast.open_session())
        cast.finished("print(1)", session=session, files={"a": b"1"})

    assert not [each for each in statements if "approvals_dataset" in each["sql"]]
