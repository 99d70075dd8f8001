"""The host's side of the protocol, against a peer that says anything at all.

FUZZ_EXAMPLES sets the length of a run, and FUZZ_SEED its seed.
"""

import hashlib
import io
import itertools
import json
import os
import threading

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from sandbox import container
from sandbox.container import Sandbox
from sandbox.jobs import Ending, Job, Opened, SandboxUnavailable
from sandbox.manifest import MAX_TIME, Entry, Manifest
from sandbox.profiles import MIB, Limits
from sandbox.supervisor.frames import CHUNK_BYTES, HEADER, MOST_OPENED, Tag, frame, message
from tests.sandbox.driver import python, told

LIMITS = Limits(files=4, file_mib=1, workspace_mib=2, output_mib=1)
READY = message(Tag.READY, packages=[])
FINISHED = {"ending": "finished", "exit_code": 0, "oom_killed": False, "forks_refused": False}
NONE = {"count": 0, "examples": []}
ALL_WELL = {"refusal": None, "removed": NONE, "dropped": NONE, "reusable": True}
ENDED, LISTED = message(Tag.ENDED, **FINISHED), message(Tag.LISTED, **ALL_WELL)

fuzzed = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 300)), deadline=None, database=None
)
seeded = seed(int(os.environ.get("FUZZ_SEED", 1)))


class ScriptedStream:
    """Says its pieces whatever it is told, and then ends."""

    def __init__(self, pieces):
        self.pieces, self.closed = iter(pieces), False

    def send(self, data, timeout):
        return len(data)

    def receive(self, timeout):
        piece = next(self.pieces, b"")
        if piece is None:
            raise TimeoutError
        return piece

    def ran_out_of_memory(self):
        return False

    def last_words(self):
        return ""

    def wait_until_gone(self):
        pass

    def close(self):
        self.closed = True


class MemoryStore(dict):
    def open(self, sha256):
        return io.BytesIO(self[sha256])

    def save(self, chunks):
        contents = b"".join(chunks)
        self[sha256(contents)] = contents
        return sha256(contents)


def sha256(contents):
    return hashlib.sha256(contents).hexdigest()


def listing(path, contents, **lies):
    fields = {"path": path, "kind": "file", "size": len(contents), "sha256": sha256(contents)}
    return fields | {"modified": 1} | lies


def play(pieces, store=None, manifest=None, **options):
    stream = ScriptedStream(itertools.chain([READY, message(Tag.STARTED)], pieces))
    store = MemoryStore() if store is None else store
    job = Job((python("pass"),), manifest or Manifest(), 1)
    outcome = Sandbox(stream, LIMITS).run(job, store, **options)
    assert len(outcome.output) <= MIB
    assert len(told(outcome).encode()) < 20_000
    if outcome.manifest is None:
        assert stream.closed
        assert outcome.notices
    else:
        assert Manifest.of(outcome.manifest.entries) == outcome.manifest
        assert all(0 <= entry.modified <= MAX_TIME for entry in outcome.manifest.files)
        assert len(outcome.manifest.files) <= LIMITS.files
        assert all(len(store[entry.sha256]) == entry.size for entry in outcome.manifest.files)
    return outcome


workspaces = st.dictionaries(st.sampled_from(["a", "b c", "é", "d/e"]), st.binary(max_size=20))
awkward = st.sampled_from(
    [
        *("..", "../a", "/etc/a", "a/b", "d", "", "\0", "\ud800", "a" * 2000, "folder", "stopped"),
        -1,
        2**70,
    ]
)
values = awkward | st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=4,
)


def honest_script(output, files):
    return [
        (Tag.OUTPUT, output),
        (Tag.OPENED, b"a\0d/e"),
        (Tag.ENDED, FINISHED | {"has_all_opened": True}),
        (Tag.ENTRY, {"path": "d", "kind": "folder"}),
        *((Tag.ENTRY, listing(path, contents)) for path, contents in files.items()),
        (Tag.LISTED, ALL_WELL),
        *((Tag.DATA, data) for data in dict.fromkeys(files.values()) if data),
    ]


def encode(script):
    return b"".join(
        frame(tag, body if isinstance(body, bytes) else json.dumps(body).encode())
        for tag, body in script
    )


@seeded
@fuzzed
@given(st.binary(min_size=1), workspaces, st.integers(1, 200))
def test_an_honest_peer_is_understood_however_its_bytes_are_split(output, files, step):
    wire, store = encode(honest_script(output, files)), MemoryStore()

    outcome = play([wire[at : at + step] for at in range(0, len(wire), step)], store)

    assert (outcome.ending, outcome.output) == (Ending.FINISHED, output)
    assert {entry.path: store[entry.sha256] for entry in outcome.manifest.files} == files
    assert outcome.opened == Opened(frozenset({"a", "d/e"}), is_complete=True)


@pytest.mark.parametrize("names", [[b"a"] * (MOST_OPENED + 1), [b"a" * 5000]])
def test_opened_files_past_the_cap_are_not_believed(names):
    ended = message(Tag.ENDED, **FINISHED, has_all_opened=True)

    outcome = play([*(frame(Tag.OPENED, name) for name in names), ended, LISTED])

    assert (outcome.ending, outcome.opened) == (Ending.UNKNOWN, None)


def test_a_supervisor_that_code_can_reach_is_not_believed_about_opened_files():
    ended = message(Tag.ENDED, **FINISHED, has_all_opened=True)
    stream = ScriptedStream([READY, message(Tag.STARTED), ended, LISTED])
    job = Job((python("pass"),), Manifest(), 1)

    outcome = Sandbox(stream, LIMITS, single_use=True).run(job, MemoryStore())

    assert (outcome.exit_code, outcome.opened) == (0, None)


@seeded
@fuzzed
@given(workspaces, st.data())
def test_wrong_fields_and_wrong_order_never_yield_an_unsound_outcome(files, data):
    script = honest_script(b"hello", files)
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(script) - 1))
        tag, body = script[at]
        change = data.draw(st.sampled_from(["field", "field", "drop", "repeat", "retag"]))
        if change == "field" and isinstance(body, dict):
            script[at] = (tag, body | {data.draw(st.sampled_from(list(body))): data.draw(values)})
        elif change == "drop":
            del script[at]
        elif change == "repeat":
            script.insert(data.draw(st.integers(0, len(script))), script[at])
        else:
            script[at] = (data.draw(st.integers(0, max(Tag))), body)

    play([encode(script)])


@seeded
@fuzzed
@given(
    workspaces,
    st.lists(st.tuples(st.integers(0, 999), st.integers(0, 8), st.binary(max_size=8)), min_size=1),
)
def test_damaged_bytes_never_yield_an_unsound_outcome(files, splices):
    wire = bytearray(encode(honest_script(b"hello", files)))
    for at, length, replacement in splices:
        start = at % (len(wire) + 1)
        wire[start : start + length] = replacement

    play([bytes(wire)])


@seeded
@fuzzed
@given(st.binary())
def test_noise_in_place_of_a_greeting_is_a_refusal(noise):
    stream = ScriptedStream([noise])

    with pytest.raises(SandboxUnavailable):
        Sandbox(stream, LIMITS)

    assert stream.closed


@pytest.mark.parametrize(
    "endless",
    [
        lambda n: frame(Tag.OUTPUT, bytes(CHUNK_BYTES)),
        lambda n: frame(Tag.OUTPUT),
        lambda n: message(Tag.GAP, size=1),
        lambda n: HEADER.pack(Tag.OUTPUT, 2**32 - 1),
        lambda n: message(Tag.ENTRY, path=f"{n}", kind="folder") if n else ENDED,
    ],
    ids=["output", "empty-frames", "gaps", "one-huge-frame", "entries"],
)
def test_an_endless_flood_is_cut_off(endless):
    assert "broke its protocol" in told(play(map(endless, itertools.count())))


@pytest.mark.parametrize("piece", [None, frame(Tag.OUTPUT, b".")], ids=["silence", "drip"])
def test_the_host_keeps_its_own_deadline(monkeypatch, piece):
    monkeypatch.setattr(container, "GRACE_SECONDS", -0.9)

    assert play(itertools.repeat(piece)).ending is Ending.TIMED_OUT


def test_a_stop_needs_no_help_from_the_sandbox(monkeypatch):
    monkeypatch.setattr(container, "GRACE_SECONDS", 0.05)
    stop = threading.Event()
    pieces = itertools.chain([frame(Tag.OUTPUT, b".")], itertools.repeat(None))

    assert play(pieces, stop=stop, on_output=lambda _: stop.set()).ending is Ending.STOPPED


def test_knowing_a_hash_does_not_fetch_another_sessions_file():
    store = MemoryStore()
    store.save([b"secret"])
    claim = message(Tag.ENTRY, **listing("stolen", b"secret"))

    assert play([ENDED, claim, LISTED, frame(Tag.DATA, b"guess!")], store).manifest is None


def test_a_sandbox_cannot_say_whose_a_file_is():
    claim = message(Tag.ENTRY, **listing("a", b"", owner="writable"))

    assert play([ENDED, claim, LISTED]).manifest is None


def test_a_known_file_cannot_be_given_another_size():
    store = MemoryStore()
    before = Manifest.of([Entry("a", size=4, sha256=store.save([b"data"]))])
    claim = message(Tag.ENTRY, **listing("a", b"data", size=0))

    assert play([ENDED, claim, LISTED], store, before).manifest is None


@pytest.mark.parametrize("path", ["absent", "folder"])
def test_a_removal_must_leave_a_tree_and_name_what_was_there(path):
    store = MemoryStore()
    before = Manifest.of([Entry("folder/a", size=4, sha256=store.save([b"data"]))])

    assert play([ENDED, message(Tag.GONE, path=path), LISTED], store, before).manifest is None


def test_sizes_past_the_limits_are_refused_before_any_is_stored():
    store = MemoryStore()
    claim = message(Tag.ENTRY, **listing("a", bytes(2 * MIB)))

    outcome = play([ENDED, claim, LISTED, *[frame(Tag.DATA, bytes(CHUNK_BYTES))] * 8], store)

    assert (outcome.manifest, store) == (None, {})
