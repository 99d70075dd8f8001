"""Datasets in real sandboxes: what code can do with one, and how its copy is made and removed."""

import hashlib
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import docker
import pytest

from sandbox.backends.base import CONSOLE_LABEL, Owner
from sandbox.backends.docker import filling, volumes
from sandbox.backends.docker.backend import DockerBackend
from sandbox.backends.jupyter.backend import JupyterBackend
from sandbox.datasets import CopyMissing, Source, in_the_way
from sandbox.jobs import SandboxUnavailable
from sandbox.manifest import Entry, Manifest
from sandbox.profiles import MIB, Limits, Profile
from sandbox.selftest import WALLS, Probe
from tests.sandbox.driver import Session, python, shell, text
from tests.sandbox.gvisor import on_both_runtimes

FILES = {
    "empty": b"",
    "helper.py": b"print('loaded')\n",
    "months/april.csv": b"4\n",
    "months/large.bin": bytes(range(256)) * 4096 * 3,
}
VERSION = "1" * 64
NEVER = threading.Event()
# The dataset is past each of these, and there is no room for the libraries, which only cost time.
SMALL = Limits(memory_mib=128, workspace_mib=1, file_mib=1, files=3)


def source_of(files):
    by_hash = {hashlib.sha256(data).hexdigest(): data for data in files.values()}
    entries = [
        Entry(path, size=len(data), sha256=hashlib.sha256(data).hexdigest())
        for path, data in files.items()
    ]
    return Source(
        sorted({path.rpartition("/")[0] for path in files} - {""}),
        entries,
        lambda key: (by_hash[key][at : at + MIB] for at in range(0, len(by_hash[key]), MIB)),
    )


class Engine:
    """One console's side of an engine."""

    def __init__(self, client, platform):
        self._client, self._host = client, platform.host
        self.profile = Profile(runtime=platform.runtime, limits=SMALL)
        self.owner = Owner(f"test-{uuid.uuid4().hex}", "runner")
        self.backend = self.another_runner("runner")
        self.image_id = self.backend.image(self.profile).id

    def another_runner(self, name="other", kind=DockerBackend):
        return kind(replace(self.owner, runner_id=name), host=self._host)

    def copy(self, source=None, *, version=VERSION, stop=NEVER):
        source = source or source_of(FILES)
        self.backend.copy_dataset(self.image_id, version, lambda: source, stop)

    def session(self, store=None, backend=None, profile=None):
        backend, profile = backend or self.backend, profile or self.profile
        return closing(Session(backend, profile, store, datasets={"sales": VERSION}))

    def volumes(self):
        self.owner.background.wait(at_most=0)
        ours = {"label": f"{CONSOLE_LABEL}={self.owner.console_id}"}
        return sorted(self._client.volumes.list(filters=ours), key=lambda each: each.name)

    def close(self):
        self.owner.background.wait(at_most=0)
        for version in self.backend.copied_datasets():
            self.backend.remove_dataset(version)
        self.backend.sweep(live_runners=())
        assert self.volumes() == []


@pytest.fixture
def bare(engine, platform):
    with closing(Engine(engine, platform)) as made:
        yield made


@pytest.fixture(scope="module")
def stocked(engine, platform):
    with closing(Engine(engine, platform)) as made:
        made.copy()
        yield made


@pytest.fixture(scope="module")
def shared_reader(stocked):
    with stocked.session() as session:
        yield session


@pytest.fixture
def reader(shared_reader, store):
    shared_reader.manifest, shared_reader.store = Manifest(), store
    return shared_reader


@on_both_runtimes
def test_code_reads_a_dataset_that_is_past_the_workspaces_limits(reader):
    listed = reader.output_of(shell("cd datasets/sales; find . -type f | sort | xargs sha256sum"))

    assert listed.splitlines() == [
        f"{hashlib.sha256(data).hexdigest()}  ./{path}" for path, data in FILES.items()
    ]
    assert reader.paths == []


@on_both_runtimes
def test_code_cannot_change_move_or_replace_a_dataset(reader):
    done = reader.output_of(
        python("""
        import os
        for attempt in '''
        open("datasets/sales/empty", "a")
        open("datasets/sales/new", "w")
        os.chmod("datasets/sales/empty", 0o777)
        os.remove("datasets/sales/empty")
        os.link("datasets/sales/empty", "link")
        os.rename("datasets/sales", "datasets/old")
        os.rename("datasets", "old")
        os.mkdir("datasets/own"), os.rename("datasets/own", "datasets/sales")
        '''.strip().splitlines():
            try:
                eval(attempt)
                print(attempt)
            except OSError:
                pass
        """)
    )

    assert done == ""


def test_emptying_the_workspace_leaves_a_dataset(reader):
    reader.run(shell("rm -rf ./*; chmod 0 datasets"))

    assert reader.output_of(shell("cat datasets/sales/months/april.csv")) == "4"
    assert reader.paths == []


@on_both_runtimes
def test_other_files_in_the_datasets_folder_are_the_workspaces(reader):
    reader.give({"datasets/notes.txt": b"mine"})

    reader.output_of(shell("cp datasets/notes.txt datasets/copy.txt"))
    assert reader.paths == ["datasets", "datasets/copy.txt", "datasets/notes.txt"]

    reader.manifest = Manifest()
    assert reader.output_of(shell("echo datasets/*")) == "datasets/sales"
    assert reader.paths == []

    reader.output_of(shell("mkdir datasets/out; echo 1 > datasets/out/a"))
    assert reader.paths == ["datasets", "datasets/out", "datasets/out/a"]


def test_the_folder_is_followed_in_a_workspace_of_many_files(stocked, store):
    profile = stocked.profile.model_copy(update={"limits": Limits(memory_mib=128)})
    with stocked.session(store, profile=profile) as session:
        session.give({f"many/{number}": b"x" for number in range(80)})
        given = session.paths
        session.output_of(shell("true"))
        session.output_of(shell("cat datasets/sales/empty"))
        assert session.paths == given

        session.output_of(shell("echo 1 > datasets/new"))
        assert session.paths == ["datasets", "datasets/new", *given]
        session.output_of(shell("rm datasets/new"))
        assert session.paths == ["datasets", *given]


@pytest.mark.parametrize(
    "block",
    [
        python("import datasets.sales.helper"),
        python("import sys; sys.path.append('datasets/sales'); import helper"),
        shell("python datasets/sales/helper.py"),
    ],
)
def test_a_datasets_module_loads_only_if_it_was_read(reader, block):
    read = frozenset([hashlib.sha256(FILES["helper.py"]).hexdigest()])

    assert "was not read" in text(reader.run(block, importable=frozenset()))
    assert reader.output_of(block, importable=read) == "loaded"


def test_a_sandbox_has_only_the_datasets_that_it_names(stocked):
    with closing(Session(stocked.backend, stocked.profile, None)) as session:
        assert session.output_of(shell("ls -A; grep -c dataset /proc/mounts || true")) == "0"


@pytest.mark.slow
def test_a_kernel_reads_a_dataset(stocked):
    backend = stocked.another_runner("runner", JupyterBackend)
    with stocked.session(backend=backend, profile=Profile(backend="jupyter")) as session:
        session.output_of(python("file = open('datasets/sales/months/april.csv')"))

        assert session.output_of(python("print(file.read())")) == "4"
        assert session.paths == []


@pytest.mark.parametrize(
    ("path", "hidden"),
    [("datasets", "datasets"), ("datasets/sales/a", "datasets/sales"), ("datasets/other", None)],
)
def test_a_file_that_a_dataset_would_hide_is_found(path, hidden):
    assert in_the_way(Manifest.of([Entry(path)]), ["sales"]) == hidden


def test_a_copy_is_made_once(stocked):
    stocked.another_runner().copy_dataset(stocked.image_id, VERSION, pytest.fail, NEVER)


def test_another_console_has_no_use_of_a_copy(stocked, bare):
    with bare.session() as session, pytest.raises(CopyMissing):
        session.start()


@pytest.mark.slow
@pytest.mark.parametrize("call", ["create_volume", "create_container"])
def test_an_engine_that_refuses_volumes_passes_its_self_test_with_no_datasets(
    bare, monkeypatch, call
):
    usual = getattr(docker.APIClient, call)

    def strict(api, *names, **options):
        if call == "create_volume" or options["host_config"].get("Mounts"):
            raise docker.errors.APIError("", explanation="volumes are off")
        return usual(api, *names, **options)

    monkeypatch.setattr(docker.APIClient, call, strict)

    *walls, last = bare.backend.self_test(Profile(), bare.image_id)

    assert [probe.wall for probe in walls if probe.holds] == list(WALLS)
    assert last == Probe("no-datasets", True, "Docker refused a volume: volumes are off.")
    assert bare.volumes() == []


def unreadable(_):
    raise FileNotFoundError


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"chunks": lambda _: [b"5\n"]}, "does not match its hash"),
        pytest.param({"chunks": lambda _: [b"4"]}, "does not match", marks=pytest.mark.slow),
        pytest.param({"chunks": lambda _: [b"4\n", b"!"]}, "not match", marks=pytest.mark.slow),
        pytest.param({"chunks": unreadable}, "could not be read", marks=pytest.mark.slow),
        pytest.param(
            {"files": [Entry("vast", size=2**60, sha256=VERSION)]},
            "no room",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_copy_that_fails_leaves_nothing(bare, change, cause):
    with pytest.raises(SandboxUnavailable, match=cause):
        bare.copy(replace(source_of({"a": b"4\n"}), **change))

    assert bare.volumes() == []


def interrupted(source, halfway):
    def chunks(sha256):
        for number, chunk in enumerate(source.chunks(sha256)):
            if number == 2:
                halfway()
            yield chunk

    return replace(source, chunks=chunks)


@pytest.mark.slow
def test_half_a_copy_is_neither_used_nor_swept(bare, monkeypatch):
    monkeypatch.setattr(filling, "ROUND_BYTES", MIB)

    def halfway():
        bare.backend.sweep(live_runners=["runner"])
        with bare.session() as session, pytest.raises(CopyMissing):
            session.start()

    bare.copy(interrupted(source_of(FILES), halfway))

    with bare.session() as session:
        assert session.output_of(shell("wc -c < datasets/sales/months/large.bin")) == str(3 * MIB)


@pytest.mark.slow
@pytest.mark.parametrize("is_lost", [False, True])
def test_a_copy_that_is_cut_short_leaves_nothing(bare, is_lost):
    stop = threading.Event()
    halfway = (lambda: bare.another_runner().sweep(live_runners=())) if is_lost else stop.set

    with pytest.raises(SandboxUnavailable, match="was lost" if is_lost else "was stopped"):
        bare.copy(interrupted(source_of(FILES), halfway), stop=stop)

    assert bare.volumes() == []


@pytest.mark.slow
def test_two_runners_make_one_copy(bare):
    loads = []

    def copy(runner):
        def load():
            loads.append(runner)
            return source_of(FILES)

        bare.another_runner(runner).copy_dataset(bare.image_id, VERSION, load, NEVER)

    with ThreadPoolExecutor() as threads:
        list(threads.map(copy, ["one", "two"]))

    assert (len(loads), len(bare.volumes())) == (1, 2)


@pytest.mark.slow
def test_a_copy_that_is_removed_as_a_sandbox_starts_is_not_taken_for_empty(bare, monkeypatch):
    bare.copy()
    create = volumes.Mounts.create

    def remove_first(*arguments, **options):
        bare.volumes()[1].remove()
        return create(*arguments, **options)

    with bare.session() as session:
        with monkeypatch.context() as patch:
            patch.setattr(volumes.Mounts, "create", remove_first)
            with pytest.raises(CopyMissing):
                session.start()
        with pytest.raises(CopyMissing):
            session.start()

        bare.copy()
        assert session.output_of(shell("cat datasets/sales/months/april.csv")) == "4"


@pytest.mark.slow
def test_a_removed_copy_goes_with_its_last_sandbox(bare):
    bare.copy()
    with bare.session() as session:
        session.start()
        bare.backend.remove_dataset(VERSION)
        assert session.output_of(shell("cat datasets/sales/months/april.csv")) == "4"

    bare.owner.background.wait(at_most=0)
    bare.backend.sweep(live_runners=["runner"])

    assert bare.volumes() == []
