"""Getting stamps from an authority on localhost, and holding the record against them."""

import itertools
import re
import subprocess
import threading
from dataclasses import replace
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from click import ClickException
from django.test import Client
from django.utils import timezone

from approvals.actions import checkpoints
from approvals.actions.writing import writing
from approvals.apart import threads
from approvals.audit import keys
from approvals.audit.log import Entry, record
from approvals.errors import Conflict, Invalid
from approvals.models import Checkpoint, EventKind, Verification
from approvals.queries.access import System
from approvals.workers.upkeep import Upkeep
from console.commands import audit, doctor
from mayrun_verify.stamps import authorities_in, stamped_time
from tests.rig.authority import SECRET, Authority
from tests.rig.cast import fresh
from tests.rig.evidence import history, rewrite, unguarded

DAY = timedelta(days=1)


@pytest.fixture
def authority(cast, tmp_path):
    with Authority(tmp_path / "authority").serving() as authority, authority.in_use():
        yield authority


@pytest.fixture
def folder(authority, tmp_path):
    (folder := tmp_path / "share").mkdir()
    with authority.in_use(MAYRUN_CHECKPOINT_FOLDER=folder):
        yield folder


def sent():
    checkpoints.send(signed := checkpoints.sign())
    return fresh(signed)


def happen(at=None):
    with writing():
        entry = Entry(kind=EventKind.BACKUP_MADE, by=System.OPERATOR, at=at or timezone.now())
        return record(entry).number


def verify(*arguments):
    audit.verify.main(list(map(str, arguments)), standalone_mode=False)


def test_with_no_authority_nothing_is_asked(authority):
    with authority.in_use(MAYRUN_STAMP_URL=""):
        signed = sent()

    assert (signed.stamp, signed.stamp_problem, authority.queries) == (None, "", [])


def test_openssl_verifies_the_files_in_the_folder(authority, folder):
    signed = sent()
    sent()

    note, stamp = sorted(folder.iterdir())
    openssl = ["openssl", "ts", "-verify", "-data", note, "-in", stamp, "-CAfile", authority.root]
    assert subprocess.run(openssl, capture_output=True).stdout == b"Verification: OK\n"
    assert (stamp.name, stamp.read_bytes()) == (f"{note.name}.tsr", signed.stamp)
    assert signed.stamped_at == stamped_time(
        signed.stamp, signed.note, authorities_in(authority.root)
    )
    (query,) = authority.queries
    assert signed.origin.encode() not in query


BAD_ANSWERS = {
    "HTTP 503": lambda authority, note, query: 503,
    "HTTP 302": lambda authority, note, query: 302,
    "not an RFC 3161 response": lambda authority, note, query: b"<html>Sign in</html>",
    "over 64 KiB": lambda authority, note, query: itertools.repeat(b"0" * 4096),
    "did not grant": lambda authority, note, query: authority.reply(authority.query(note, "sha1")),
    "other than this checkpoint": lambda authority, note, query: authority.stamp(note + "\n"),
    "answers another request": lambda authority, note, query: authority.stamp(note),
    "none of your authorities": lambda authority, note, query: Authority(
        authority.folder / "impostor"
    ).reply(query),
    "hours ahead": lambda authority, note, query: authority.signed_again(
        authority.reply(query), timezone.now() - DAY
    ),
}


@pytest.mark.parametrize("problem", BAD_ANSWERS)
def test_a_bad_answer_is_not_kept_and_holds_up_no_destination(authority, folder, problem):
    note = checkpoints.sign().note
    authority.answer = lambda query: BAD_ANSWERS[problem](authority, note, query)

    signed = sent()

    assert (signed.stamp, signed.stamped_at, signed.delivery_problem) == (None, None, "")
    assert problem in signed.stamp_problem
    assert [path.read_text() for path in folder.iterdir()] == [note]


@pytest.mark.parametrize("drips", [False, True])
def test_it_gives_up_on_an_answer_that_never_ends(authority, drips):
    over = threading.Event()

    def endless(query):
        while not over.wait(0.02):
            yield b"0" * drips

    authority.answer = endless
    signed = checkpoints.stamp(checkpoints.sign(), seconds=0.2)
    over.set()

    assert "did not answer within 0.2 s" in signed.stamp_problem


def test_a_thread_that_serves_others_steps_aside_for_a_slow_authority(authority):
    replaced = threading.Event()
    authority.answer = lambda query: authority.reply(query) if replaced.wait(2) else 503

    with threads.replaceable(replaced.set):
        assert checkpoints.stamp(checkpoints.sign()).stamp


def test_the_upkeep_asks_again_until_the_authority_is_back(authority, folder, caplog, monkeypatch):
    monkeypatch.setattr("approvals.workers.upkeep.RESEND_SECONDS", 0)
    upkeep = Upkeep()
    with Authority(authority.folder / "gone").serving() as gone:
        pass
    with gone.in_use():
        upkeep.sign_and_send()
    assert "not stamped. The authority did not answer" in caplog.text
    assert SECRET not in caplog.text

    upkeep.sign_and_send()

    signed = Checkpoint.objects.get()
    assert signed.stamp_problem == ""
    assert [path.read_bytes() for path in folder.glob("*.tsr")] == [signed.stamp]


def test_the_last_checkpoint_is_stamped_even_if_no_more_can_be_signed(authority, caplog):
    signed = checkpoints.sign()
    keys.last_signed_file().unlink()

    Upkeep().sign_and_send()

    assert "No checkpoint was made" in caplog.text
    assert fresh(signed).stamp


def test_the_thread_that_takes_over_the_upkeep_does_not_ask_again_at_once(authority):
    authority.answer = lambda query: 503
    upkeep = Upkeep()

    upkeep.sign_and_send()
    upkeep.sign_and_send()

    assert len(authority.queries) == 1


def test_of_two_stamps_the_first_stays(authority):
    signed, same = checkpoints.sign(), checkpoints.sign()

    first = checkpoints.stamp(signed).stamp

    assert checkpoints.stamp(same).stamp == first == fresh(signed).stamp
    assert len(set(authority.queries)) == 2


def test_the_command_says_that_there_is_no_stamp(authority):
    authority.answer = lambda query: 401

    with pytest.raises(Conflict, match=r"signed, but not stamped.*HTTP 401"):
        audit.checkpoint.main([], standalone_mode=False)


def test_verify_gives_the_longest_that_an_event_could_have_been_backdated(authority, capsys):
    sent()
    backdated = happen(timezone.now() - 2.5 * DAY)
    size = sent().size
    happen(timezone.now() - 9 * DAY)

    verify("--authority", authority.root)

    printed = capsys.readouterr().out
    assert f"stamps cover the first {size} of them" in printed
    assert f"first stamp is 3 days, at event {backdated}." in printed


def test_verify_refuses_an_event_dated_after_its_stamp(authority):
    postdated = happen(timezone.now() + DAY)
    sent()

    with pytest.raises(ClickException, match=f"Event {postdated} is dated"):
        verify("--authority", authority.root)


def test_a_wrong_root_or_no_stamp_fails_but_is_no_damage(authority, tmp_path):
    checkpoints.sign()
    with pytest.raises(Invalid, match="No checkpoint has a time stamp"):
        verify("--authority", authority.root)

    sent()
    other = Authority(tmp_path / "other").root
    with pytest.raises(Invalid, match="none of your authorities"):
        verify("--authority", other)
    with pytest.raises(Invalid, match="holds no certificate"):
        verify("--authority", authority.folder / "signer.key")
    assert not Verification.objects.exists()
    verify("--authority", other, "--authority", authority.root)


def test_the_stamps_beside_checkpoints_count_with_none_stored(authority, folder, capsys):
    first = sent()
    happen()
    authority.answer = lambda query: 503
    sent()
    Checkpoint.objects.update(stamp=None, stamped_at=None)

    verify("--checkpoint", folder, "--authority", authority.root)
    assert f"stamps cover the first {first.size} of them" in capsys.readouterr().out

    _, stamp, second = sorted(folder.iterdir())
    stamp.rename(f"{second}.tsr")
    with pytest.raises(Invalid, match=f"{second.name} .* other than this checkpoint"):
        verify("--checkpoint", second, "--authority", authority.root)


@pytest.mark.parametrize("column", ["stamp", "stamped_at", "size"])
def test_a_stamp_that_a_page_would_misreport_is_damage(authority, column):
    first = sent()
    happen()
    second = sent()
    forged = {"stamp": second.stamp, "stamped_at": first.stamped_at - DAY, "size": second.size}

    Checkpoint.objects.filter(id=first.id).update(**{column: forged[column]})

    with pytest.raises(ClickException, match=r"damaged stamp|another time or size"):
        verify()


def test_an_old_stamp_does_not_vouch_for_a_rewritten_record(authority):
    happen()
    sent()
    with unguarded():
        *events, _ = history()
        rewrite(events, carefully=True)
        happen(timezone.now() - DAY)
        happen()
        # Whoever holds the key signs the new history, and keeps the old stamp.
        keys.last_signed_file().unlink()
        replace(keys.Signer.load(), is_unused=True).save()
        checkpoints.sign()
        verify()

        with pytest.raises(ClickException, match="stamped for another history"):
            verify("--authority", authority.root)
        checkpoints.restart()
        with pytest.raises(Invalid, match="No checkpoint has a time stamp"):
            verify("--authority", authority.root)


def test_stamps_outlast_a_restart_of_the_key(authority, capsys):
    size = sent().size
    checkpoints.restart()

    verify("--authority", authority.root)

    assert f"stamps cover the first {size} of them" in capsys.readouterr().out


def test_doctor_tries_the_authority(authority, capsys):
    def finds(words, **changed):
        with authority.in_use(**changed):
            return doctor.examine_authority(), words in capsys.readouterr().out

    assert finds("It stamped a trial") == (True, True)
    assert finds("signature is not checked", MAYRUN_STAMP_ROOT=None) == (True, True)
    assert finds("not a readable file", MAYRUN_STAMP_ROOT=authority.folder) == (False, True)
    assert finds("Set MAYRUN_STAMP_URL", MAYRUN_STAMP_URL="") == (False, True)
    tomorrow = timezone.now() + DAY
    authority.answer = lambda query: authority.signed_again(authority.reply(query), tomorrow)
    assert finds("24 hours behind") == (False, True)


async def body_of(response):
    return b"".join([chunk async for chunk in response.streaming_content])


def test_the_integrity_page_gives_the_stamp_and_says_when_stamping_fails(authority, cast):
    (browser := Client()).force_login(cast.otto)
    assert "No checkpoint has been stamped yet" in browser.get("/audit/integrity/").text
    browser.post("/audit/integrity/checkpoint")
    authority.answer = lambda query: 503
    happen()
    sent()
    happen()
    checkpoints.sign()

    page = browser.get("/audit/integrity/").text

    assert "HTTP 503" in page
    assert SECRET not in page
    links = re.findall(r'action="(/audit/integrity/stamps/[^"]+)"', page)
    stamp, note = (async_to_sync(body_of)(browser.get(link)) for link in links)
    time = stamped_time(stamp, note.decode(), authorities_in(authority.root))
    assert time == Checkpoint.objects.first().stamped_at
