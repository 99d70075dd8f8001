"""Who holds the chunks of large files, when they go, and what a token pays."""

import io
import random
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals.actions import erasure, executions, rehearsals, scrubbing, sessions, uploads, usage
from approvals.audit.checks import Damage
from approvals.audit.verify import verify
from approvals.files.store import ArrivingFiles, TeamFiles
from approvals.models import ReleasedFile, Request
from approvals.models.retention import ChunkList, HeldChunk
from approvals.models.tokens import ChargedFile
from sandbox.jobs import Ending, Outcome
from tests.rig.cast import Cast, fresh
from tests.rig.folders import tar

MIB = 1024 * 1024
LARGE = random.Random(1).randbytes(4 * MIB)


@pytest.fixture
def on_disk(cast, settings):
    return lambda: b"".join(path.read_bytes() for path in settings.MEDIA_ROOT.glob("*/*/*"))


def charged(cast: Cast):
    return fresh(cast.token).stored_bytes


def erase(cast, session):
    sessions.leave(session)
    erasure.erase(fresh(session), None, "Asked to.", cast.ada)


def test_an_append_is_charged_what_it_stores(cast, on_disk):
    cast.finished(files={"a.bin": LARGE})
    stored, paid = len(on_disk()), charged(cast)

    cast.finished(files={"a.bin": LARGE + b"more"})

    grown = len(on_disk()) - stored
    assert grown < charged(cast) - paid < grown + 2 * usage.REQUEST_BYTES < 1.1 * MIB


def test_a_held_change_is_charged_whole_until_it_is_released(cast):
    cast.with_inputs({"a.bin": LARGE})
    paid = charged(cast)

    held = cast.finished("print(1)", files={"a.bin": LARGE + b"more"})
    assert charged(cast) - paid > len(LARGE)
    cast.release(held)

    assert charged(cast) - paid < 1.1 * MIB


@pytest.mark.parametrize("holder", ["confidential session", "held result", "rehearsal"])
def test_a_charge_tells_nothing_of_chunks_that_the_agent_may_not_read(cast, holder):
    if holder == "confidential session":
        cast.with_inputs({"a.bin": LARGE}, confidential=["a.bin"])
    elif holder == "held result":
        cast.with_inputs({"a.bin": b"the user's"})
        cast.finished("print(1)", files={"a.bin": LARGE})
    else:
        rehearse(cast, LARGE)
    paid = charged(cast)

    cast.with_inputs({"guess.bin": LARGE + b"?"})

    assert charged(cast) - paid > len(LARGE)


def test_a_charge_tells_nothing_of_another_tokens_chunks(cast):
    other = cast.open_session()
    other.token = type(cast.token).objects.create(team=cast.team, name="other", secret_hash="0")
    other.save()
    uploads.set_inputs(other, cast.files({"a.bin": LARGE}))

    cast.with_inputs({"guess.bin": LARGE})

    assert charged(cast) > len(LARGE)


def rehearse(cast, content):
    request = cast.submit()
    rehearsals.rehearse(request, cast.rita, request.verdict.digest)
    rehearsal = request.rehearsals.get()
    assert rehearsals.start(rehearsal.id, cast.runner_id)
    rehearsals.finish(rehearsal.id, Outcome(Ending.FINISHED, 0, b"", cast.files({"a": content})))


@pytest.mark.parametrize("holder", ["upload", "rehearsal"])
def test_a_chunk_goes_with_the_last_file_that_needs_it(cast, on_disk, holder):
    if holder == "upload":
        cast.with_inputs({"a.bin": LARGE})
    else:
        rehearse(cast, LARGE)
    first = cast.session
    cast.with_inputs({"a.bin": LARGE[:MIB] + b"private" + LARGE[MIB:]})

    erase(cast, cast.session)
    assert b"private" not in on_disk()
    verify()

    erase(cast, first)
    assert on_disk() == b""
    assert charged(cast) == 0
    assert not any(rows.objects.exists() for rows in (ChargedFile, ChunkList, HeldChunk))


def test_erasing_one_request_keeps_the_chunks_of_the_others(cast, on_disk):
    cast.finished(files={"a.bin": LARGE})
    last = cast.finished(files={"a.bin": LARGE + b"private"})
    paid = charged(cast)
    sessions.leave(cast.session)

    erasure.erase(fresh(cast.session), last, "Asked to.", cast.ada)

    assert b"private" not in on_disk()
    assert charged(cast) < paid - 100_000
    verify()


def test_an_erasure_spares_the_chunks_of_a_save_that_is_under_way(cast):
    cast.with_inputs({"a.bin": LARGE})
    arriving = ArrivingFiles(cast.team.id)
    sha256 = arriving.save([LARGE + b"more"])

    erase(cast, cast.session)

    assert arriving.is_intact(sha256)


def test_a_large_result_that_came_too_late_leaves_no_chunk(cast, on_disk, monkeypatch):
    request = cast.running()
    executions.give_up(request.id, "the runner was lost.")
    executions.finish(request.id, Outcome(Ending.FINISHED, 0, b"", cast.files({"a": LARGE})))
    monkeypatch.setattr(scrubbing, "SAVE_GRACE", timedelta())

    scrubbing.delete_released_files()

    assert on_disk() == b""
    assert not ReleasedFile.objects.exists()


def test_verify_reports_a_missing_chunk(cast):
    files = TeamFiles(cast.team.id)
    cast.with_inputs({"a.bin": LARGE})
    files.delete(files.chunk_hashes(files.save([LARGE]))[1])

    with pytest.raises(Damage, match="altered or missing"):
        verify()


def test_a_large_file_that_the_token_has_needs_no_room(cast, settings):
    settings.MAYRUN_TOKEN_STORED_MIB = 5

    for _ in range(2):
        uploads.take(cast.open_session(), io.BytesIO(tar(a=LARGE)), is_first=True)

    assert charged(cast) < 1.02 * len(LARGE)


@pytest.mark.parametrize(
    "store",
    [
        lambda cast: cast.submit("#" + "x" * 50_000),
        lambda cast: cast.submit(task="x" * 15_000, explanation="é" * 15_000),
        lambda cast: cast.with_inputs({f"{'n' * 200}{number}": b"" for number in range(150)}),
        lambda cast: cast.finished(files={f"{'n' * 200}{number}": b"" for number in range(150)}),
        lambda cast: [cast.finished(output=b"the same\n" * 1000) for _ in range(2)],
        lambda cast: cast.with_inputs({f"{number}": b"%d" % number for number in range(20)}),
    ],
    ids=["code", "context", "names sent", "names made", "answers", "tiny files"],
)
def test_rows_are_charged_and_refunded(cast, store):
    store(cast)
    assert charged(cast) > 45_000

    erase(cast, cast.session)
    assert charged(cast) == 0


def test_charging_a_short_request_and_its_answer_takes_two_statements(cast):
    request = Request.whole(cast.finished("print(1)").id)
    answer = request.answer
    ChargedFile.objects.all().delete()

    with CaptureQueriesContext(connection) as statements:
        usage.charge_request(request, [{"code": "print(1)"}])
        usage.charge_answer(request, answer)

    assert len(statements) == 2


def test_a_held_file_that_was_also_printed_leaves_nothing_once_erased(cast, on_disk):
    text = LARGE[:MIB].hex().encode()
    cast.with_inputs({"a.txt": b"the user's"})
    cast.discard(cast.finished("print(1)", output=text, files={"a.txt": text}))

    erase(cast, cast.session)

    assert on_disk() == b""
