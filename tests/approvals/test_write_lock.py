"""What may be slow is done before the write lock is taken."""

import pytest

from approvals.actions import datasets, executions, writing
from approvals.files import sources, trees
from approvals.files.folder import Folder
from approvals.models import Snapshot
from approvals.queries import strikes
from approvals.queries.datasets import _known
from sandbox.jobs import Ending, Outcome
from tests.rig.cast import fresh

FILES = {f"out/{number}.txt": b"%d" % number for number in range(5)}


@pytest.fixture
def under_the_lock(monkeypatch):
    def watch(*places):
        calls = []

        def watched(function):
            def call(*arguments):
                calls.extend([function.__name__] if writing._depth else [])
                return function(*arguments)

            return call

        for owner, name in places:
            monkeypatch.setattr(owner, name, watched(getattr(owner, name)))
        return calls

    return watch


@pytest.fixture
def with_a_dataset(cast, tmp_path):
    (folder := tmp_path / "sales").mkdir()
    (folder / "a.csv").write_text("amount\n1\n")
    datasets.add("sales", sources.listed(folder), [cast.team])
    cast.with_inputs({"b.csv": b"2"}, confidential=["b.csv"], datasets=["sales"])


def test_a_release_reads_and_builds_its_workspace_first(cast, with_a_dataset, under_the_lock):
    held = cast.finished("print(1)", files=FILES)
    trees.recent.forget()
    _known.cache_clear()
    calls = under_the_lock((Folder, "read"), (Folder, "_open"), (Snapshot, "fetch"))
    built = under_the_lock((strikes, "manifest_without"), (trees, "tree_of"))

    cast.release(held, files=[0])

    assert calls + built == []
    assert cast.workspace().keys() == {"b.csv", *FILES} - {"out/0.txt"}


def test_a_strike_that_comes_meanwhile_still_counts(cast, monkeypatch):
    cast.use_policy("approvals_needed = 2")
    cast.with_inputs({"b.csv": b"2"}, confidential=["b.csv"])
    held, build = cast.finished("print(1)", files=FILES), strikes.manifest_without

    def overtaken(*arguments):
        monkeypatch.setattr(strikes, "manifest_without", build)
        cast.release(fresh(held), cast.raj, files=[1])
        return build(*arguments)

    monkeypatch.setattr(strikes, "manifest_without", overtaken)
    cast.release(held, files=[0])

    assert cast.workspace().keys() == {"b.csv", *FILES} - {"out/0.txt", "out/1.txt"}


def test_a_removed_dataset_is_not_looked_for_once_a_file(cast, with_a_dataset, under_the_lock):
    request = cast.running("print(1)")
    manifest = cast.changed(request.verdict.workspace.manifest, FILES)
    executions.finish(request.id, Outcome(Ending.FINISHED, 0, b"", manifest))
    datasets.remove("sales")
    _known.cache_clear()
    calls = under_the_lock((Folder, "read"))

    cast.release(fresh(request))

    assert len(calls) == 1


def test_long_output_is_held_without_a_look_at_the_store(cast, under_the_lock):
    calls = under_the_lock((Folder, "read"), (Folder, "_open"))

    cast.finished("print(1)", output=b"a line\n" * 160_000)

    assert calls == []
