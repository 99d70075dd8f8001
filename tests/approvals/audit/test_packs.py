import io
import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from approvals.actions import (
    checkpoints,
    datasets,
    decisions,
    endings,
    erasure,
    groups,
    packs,
    sessions,
    standing,
    tallies,
    tokens,
    workspaces,
)
from approvals.actions.writing import writing
from approvals.audit import tallies as stored_tallies
from approvals.audit.checks import Damage
from approvals.audit.keys import Signer
from approvals.audit.log import Entry, record
from approvals.audit.packs.lists import ListWriter
from approvals.audit.proofs import record_size
from approvals.audit.verify import verify
from approvals.errors import Conflict
from approvals.files import sources
from approvals.models import Event, EventKind, Token
from approvals.queries.access import System
from approvals.search.lookup import Search
from mayrun_verify import NotProven
from mayrun_verify.command import main
from mayrun_verify.notes import claimed_head
from mayrun_verify.packs.tallies import Tally
from mayrun_verify.stamps import authorities_in
from tests.rig.authority import Authority
from tests.rig.cast import fresh, key
from tests.rig.evidence import history, rewrite, unguarded
from tests.rig.file_operations import operate
from tests.rig.packs import Forgery, at, members_of, pack_of, rows_of, told

CARD = "4111 1111 1111 1111"
NOW = datetime.now(UTC)


def day(number, hour=12):
    """Counted back from today, so that the record's own set-up comes last by the clock."""
    return (NOW - timedelta(days=100 - number)).replace(hour=hour, minute=0, second=0)


def on(moment, cast, files=None, **options):
    with at(moment):
        cast.with_inputs(files or {"other.csv": b"0"})
        return cast.finished(**options)


def listed(pack):
    return [row["request"] for row in rows_of(pack)]


def ids(*requests):
    return [str(each.id) for each in requests]


def everything_in(pack):
    return b"".join(members_of(pack).values())


def kept(checkpoint):
    return {"mine": claimed_head(checkpoint.note)}


def test_a_pack_of_a_period_lists_just_its_requests_and_proves_it(cast):
    _, first, last, _ = (on(day(n), cast, note=f"Day {n}.") for n in (1, 2, 3, 4))

    pack = pack_of(cast.team, by=cast.otto, since=day(2, 0), until=day(3, 23))

    assert listed(pack) == ids(first, last)
    assert "COMPLETE. No request of the period is left out." in told(pack)
    assert "Made by otto" in told(pack)
    assert [f"Day {n}.".encode() in everything_in(pack) for n in (1, 2, 4)] == [False, True, False]
    assert Event.objects.get(kind=EventKind.PACK_ISSUED).fields["data"]["requests"] == 2
    verify()


def test_a_pack_shows_nothing_of_another_team_but_hashes(cast):
    outside = Token.holding(tokens.create("spies", cast.other_team, System.OPERATOR))
    theirs = cast.submit("# their-code", session=sessions.open_session(outside, key(), "their-job"))
    ours = cast.finished()

    pack = pack_of(cast.team)

    items = [json.loads(line) for line in members_of(pack)["events.jsonl"].splitlines()]
    assert {item["event"]["team"] for item in items if "event" in item} == {cast.team.id, None}
    for trace in ("their-", "spies", "outsider", str(theirs.id), str(theirs.session_id)):
        assert trace.encode() not in everything_in(pack)
    both = pack_of(cast.team, cast.other_team)
    assert listed(both) == ids(theirs, ours)
    assert "Teams: default, other." in told(both)


def test_a_pack_of_a_file_proves_that_no_other_request_had_it(cast):
    had = on(day(1), cast, {"in/UPI.csv": b"1"})
    other = on(day(1), cast, code="import socket  # not about it", output=b"private words")
    made = cast.finished(files={"upi.csv": b"2"})

    pack = pack_of(cast.team, file="upi.csv")

    assert listed(pack) == ids(had, made)
    assert "COMPLETE. Of the period's 1 other request, none had the file." in told(pack)
    assert str(other.id).encode() in everything_in(pack)
    assert b"not about it" not in everything_in(pack)
    assert b"private words" not in everything_in(pack)
    for request in (had, made):
        forged = Forgery(pack)
        forged.strip(*forged.events_of(request.id), keeping=("binding", "manifest"))
        forged.rows.remove(forged.row_of(request.id))
        with pytest.raises(NotProven, match="had the file, and is left out"):
            told(forged.signed())
        forged.strip(*forged.events_of(request.id))
        with pytest.raises(NotProven, match="does not show its files"):
            told(forged.signed())


def test_a_list_of_files_that_is_erased_or_masked_leaves_the_proof_of_a_file_open(cast):
    gone = on(day(1), cast, {"upi.csv": b"1"})
    endings.end_session(gone.session, System.OPERATOR, "Done.")
    erasure.erase(gone.session, None, "Asked for.", cast.ada)
    masked = on(day(1), cast, {f"card {CARD}.csv": b"1"})

    pack = pack_of(cast.team, file="upi.csv")

    assert "NOT PROVEN COMPLETE" in told(pack)
    assert told(pack).count(f"\n  {gone.id}\n  {masked.id}\n") == 1
    assert CARD.encode() not in everything_in(pack)


def test_a_pack_of_a_file_looks_in_datasets(cast, tmp_path):
    (folder := tmp_path / "source").mkdir()
    for name, file in (("ledger", "upi.csv"), ("rates", "eur.csv")):
        (folder / name).mkdir()
        (folder / name / file).write_text(name)
        datasets.add(name, sources.listed(folder / name), [cast.team])
    had = cast.finished(session=cast.open_session(datasets=["ledger"]))
    other = cast.finished(session=cast.open_session(datasets=["rates"]))

    pack = pack_of(cast.team, file="upi.csv")

    assert listed(pack) == ids(had)
    assert "COMPLETE. Of the period's 1 other request, none had the file." in told(pack)
    forged = Forgery(pack)
    forged.strip(*forged.events_of(had.id), keeping=("binding", "manifest"))
    forged.rows.remove(forged.row_of(had.id))
    with pytest.raises(NotProven, match="had the file, and is left out"):
        told(forged.signed())
    endings.end_session(other.session, System.OPERATOR, "Done.")
    datasets.remove("rates")
    assert f"\n  {other.id}\n" in told(pack_of(cast.team, file="upi.csv"))


def test_a_narrower_search_says_that_it_is_the_consoles_choice(cast):
    other, rejected = cast.finished(), cast.rejected()

    pack = pack_of(cast.team, outcome="rejected")

    assert listed(pack) == ids(rejected)
    assert "NOT PROVEN COMPLETE. The console chose these requests" in told(pack)
    assert str(other.id).encode() not in everything_in(pack)


def test_a_pack_holds_no_masked_value_and_no_confidential_output(cast):
    cast.finished(f"import socket  # {CARD}", output=f"card {CARD}".encode(), note=f"See {CARD}.")
    cast.with_inputs({"pay.csv": b"1"}, confidential=["pay.csv"])
    cast.discard(cast.finished(output=b"top-salary", files={"named-after-a-salary": b""}))

    pack = pack_of(cast.team)

    assert "MASKED: parts of" in told(pack)
    for secret in (CARD, "top-salary", "named-after-a-salary"):
        assert secret.encode() not in everything_in(pack)


@pytest.mark.slow
def test_no_honest_history_breaks_a_pack(cast):
    home = "import os\nprint(os.environ.get('HOME'))\n"
    with at(day(1)):
        granting = cast.submit(home, session=cast.open_session())
        given = standing.grant(granting, cast.raj, granting.verdict.digest, days=7)
        cast.finish(granting)
        cast.with_inputs({"upi.csv": b"1"})
    with at(day(3)):
        made = [cast.finished(home), operate(cast, "write", "a.txt", "x")]
        made += [cast.finished("print(2)", files={"b.txt": b"2"}), edited := cast.submit()]
        decisions.edit_and_approve(edited, cast.raj, edited.verdict.digest, ["print(1)\n"], "")
        cast.finish(fresh(edited), files={"c.txt": b"3"})
        workspaces.undo_last(fresh(cast.session), key())
        made += [read := cast.submit(), alike := cast.submit(session=cast.open_session())]
        cast.rehearsed(read)
        shown = {alike.id: alike.verdict.digest}
        groups.decide_all(read, cast.rita, read.verdict.digest, shown, approved=False)
        cast.with_inputs({"upi.csv": b"2"}, confidential=["upi.csv"])
        made += [cast.finished("print(3)", files={"d.txt": b"4"}), cast.submit()]
        checkpoints.rotate_key()
    with at(day(5)):
        standing.revoke(given, cast.rita)
        for session in (granting.session, alike.session):
            endings.end_session(fresh(session), System.OPERATOR, "Done.")
            erasure.erase(fresh(session), None, "Asked for.", cast.ada)
        checkpoints.restart()
    period = {"since": day(2), "until": day(4)}

    for asked in ({}, {"agent": "analysts"}, {"file": "upi.csv"}, {"file": "b.txt"}):
        pack = pack_of(cast.team, cast.other_team, **period, **asked)

        assert told(pack).startswith("VERIFIED")
        assert "file" in asked or listed(pack) == ids(*made)
    for empty in ({"until": day(0)}, {"since": NOW + timedelta(days=9)}):
        assert told(pack_of(cast.team, **empty)).startswith("VERIFIED. 0 requests")


def test_a_request_that_outlasts_its_period_cannot_be_shown_as_undecided(cast):
    with at(day(1, 23)):
        cast.use_policy("expiry_seconds = 86400")
        request = cast.submit()
        tallies.tally([cast.team.id])
        undecided = Forgery(pack_of(cast.team)).rows
    with at(day(2, 0)):
        tallies.tally([cast.team.id])
    with at(day(2, 1)):
        tallies.tally([cast.team.id])
        cast.finish(request)
    forged = Forgery(pack_of(cast.team, since=day(1, 0), until=day(1, 23)))
    assert "finished" in forged.row_of(request.id)

    forged.hide(*forged.events_of(request.id)[2:])
    forged.rows = undecided
    with pytest.raises(NotProven, match="The tally in event"):
        told(forged.signed())


def test_a_clock_that_was_set_back_hides_no_request(cast):
    first, _, late = on(day(1), cast), on(day(50), cast), on(day(1), cast)
    forged = Forgery(pack := pack_of(cast.team, since=day(1, 0), until=day(1, 23)))
    assert listed(pack) == ids(first, late)

    forged.hide(*forged.events_of(late.id))
    forged.rows.remove(forged.row_of(late.id))

    with pytest.raises(NotProven, match="The tally in event"):
        told(forged.signed())


def test_a_change_of_role_before_the_period_cannot_be_left_out(cast):
    on(day(1), cast)
    forged = Forgery(pack_of(cast.team, outcome="succeeded"))

    forged.hide(next(e for e in forged.items if e.get("content", {}).get("name") == "raj"))

    with pytest.raises(NotProven, match="A change of rules or roles"):
        told(forged.signed())


def test_a_kept_checkpoint_catches_a_record_that_was_written_again(cast, settings):
    request = cast.rejected()
    mine = kept(checkpoints.sign())
    cast.finished("print(1)")
    assert "It agrees with 1 checkpoint that you kept." in told(pack_of(cast.team), mine)

    with unguarded():
        rewrite(
            [e for e in history() if e[0].request_id != request.id and "tall" not in e[0].kind],
            carefully=True,
        )
        checkpoints.restart()
        pack = pack_of(cast.team)
        assert "COMPLETE" in told(pack)
        with pytest.raises(NotProven, match="The checkpoint mine"):
            told(pack, mine)


def test_the_verifier_says_how_much_of_the_period_a_kept_checkpoint_covers(cast):
    on(day(1), cast)
    early = checkpoints.sign()
    with at(day(2, 0)):
        tallies.tally([cast.team.id])
    middle = checkpoints.sign()
    with at(day(4, 0)):
        tallies.tally([cast.team.id])
    late = checkpoints.sign()

    pack = pack_of(cast.team, since=day(1, 0), until=day(3))

    assert "They cover no tally of the period" in told(pack, kept(early))
    assert f"They cover the tallies up to {day(2):%Y-%m-%d}T00" in told(pack, kept(middle))
    assert "They cover the whole period." in told(pack, kept(late))
    cast.rejected()
    longer = {"newer": claimed_head(checkpoints.sign().note)}
    assert "NOT COMPARED: 1 checkpoint of a longer" in told(pack, kept(early) | longer)
    assert "NOT COMPARED" not in told(pack, kept(late) | longer)


def test_a_kept_checkpoint_catches_a_record_that_was_written_again_shorter(cast):
    request = cast.finished()
    mine = kept(checkpoints.sign())

    with unguarded():
        rewrite([e for e in history() if e[0].request_id != request.id], carefully=True)
        checkpoints.restart()
        with pytest.raises(NotProven, match="None of your checkpoints can be compared"):
            told(pack_of(cast.team), mine)


def test_a_kept_checkpoint_does_not_vouch_for_what_was_added_to_the_period_after_it(cast):
    same, changed = on(day(1), cast), on(day(1), cast)
    with at(day(3)):
        tallies.tally([cast.team.id])
    mine = kept(checkpoints.sign())
    added = on(day(1), cast)
    endings.end_session(same.session, System.OPERATOR, "Done.")
    with writing():
        about = {"team": cast.team.id, "session": changed.session_id, "request": changed.id}
        content = {"digest": changed.verdict.digest, "reason": ""}
        record(Entry(kind=EventKind.REQUEST_APPROVED, by=cast.raj, content=content, **about))

    said = told(pack_of(cast.team, since=day(1, 0), until=day(2)), mine)

    assert "They cover the whole period, but for these requests." in said
    assert said.endswith(f"checkpoint: 2 requests.\n  {changed.id}\n  {added.id}")


def test_a_clock_that_was_once_ahead_does_not_lengthen_a_packs_period(cast):
    with at(NOW + timedelta(days=900)):
        tallies.tally([cast.team.id])

    with at(NOW):
        pack = pack_of(cast.team)

    assert f"Period: the start to {NOW:%Y-%m-%d}T" in told(pack)


def test_a_pack_holds_no_far_day_after_the_clock_was_ahead(cast):
    first, _, _, far = (on(day(n), cast) for n in (1, 2, 3, 4))

    pack = pack_of(cast.team, since=day(1, 0), until=day(1, 23))

    assert listed(pack) == ids(first)
    assert str(far.id).encode() not in everything_in(pack)


def test_each_team_is_tallied_once_a_day_even_when_idle(cast):
    def counts():
        tallies.tally_daily()
        return [stored_tallies.of_team(team.id).count() for team in (cast.team, cast.other_team)]

    today = counts()
    with at(NOW + timedelta(days=1)):
        tomorrow = counts(), counts()
    with at(NOW + timedelta(days=2)):
        later = counts()

    assert (today, tomorrow, later) == ([0, 0], ([1, 1], [1, 1]), [2, 2])
    verify()


def test_verify_counts_each_tally_again(cast):
    cast.rejected()
    hiding = Tally(0)
    for _, kind, time, leaf in stored_tallies.counted(cast.team.id, 0, record_size()):
        if not kind.startswith("request."):
            hiding.add(kind, time, leaf)
    with writing():
        data = hiding.data(record_size())
        record(Entry(kind=EventKind.TEAM_TALLIED, team=cast.team.id, data=data))

    with pytest.raises(Damage, match="is not that of its team's events"):
        verify()


def test_an_erasure_while_a_pack_is_made_stops_it(cast):
    request = cast.finished()
    endings.end_session(cast.session, System.OPERATOR, "Done.")

    def erase(subject, *_):
        if subject == "events" and not Event.objects.filter(kind="content.erased").exists():
            erasure.erase(cast.session, request, "Asked for.", cast.ada)

    with pytest.raises(Conflict, match="erased while the pack was made"):
        packs.write(Search(team_ids=[cast.team.id]), cast.otto, io.BytesIO(), erase)
    assert not Event.objects.filter(kind=EventKind.PACK_ISSUED).exists()


def test_time_stamps_bound_how_far_a_packs_events_were_backdated(cast, tmp_path):
    on(day(90), cast)
    unstamped, stranger = pack_of(cast.team), Authority(tmp_path / "stranger")
    with Authority(tmp_path / "authority").serving() as authority, authority.in_use():
        pack = pack_of(cast.team)
        with at(NOW + timedelta(days=1)):
            cast.use_policy("")
        postdated = pack_of(cast.team)
    roots = authorities_in(authority.root)

    assert "To check its 1 time stamp, add --authority" in told(pack)
    assert re.search("its first stamp is 1[01] days", told(pack, authorities=roots))
    for evidence, trusted, fault in (
        (pack, authorities_in(stranger.root), "none of your authorities"),
        (unstamped, roots, "no time stamp"),
        (postdated, roots, "but an authority had stamped it"),
    ):
        with pytest.raises(NotProven, match=fault):
            told(evidence, authorities=trusted)


def test_rules_from_long_before_a_period_do_not_count_as_dated_back(cast, tmp_path):
    with at(day(1)):
        cast.use_policy("")
    with at(NOW - timedelta(days=1)):
        tallies.tally([cast.team.id])
    with Authority(tmp_path).serving() as authority, authority.in_use():
        since = datetime.now(UTC)
        cast.rejected()
        pack = pack_of(cast.team, since=since)

    assert not re.search(r"\d\d days", told(pack, authorities=authorities_in(authority.root)))


def test_the_verifier_counts_the_events_that_no_stamp_covers(cast, tmp_path):
    with Authority(tmp_path).serving() as authority, authority.in_use():
        stamped = pack_of(cast.team)
    on(day(1), cast)
    roots = authorities_in(authority.root)

    assert "NOT STAMPED" not in told(stamped, authorities=roots)
    assert "NOT STAMPED: the last" in told(pack_of(cast.team), authorities=roots)


def test_a_stamp_of_a_history_that_was_given_up_breaks_no_pack(cast, tmp_path):
    request = cast.rejected()
    with Authority(tmp_path).serving() as authority, authority.in_use():
        assert checkpoints.stamp(checkpoints.sign()).stamp
    cast.finished("print(1)")

    with unguarded():
        rewrite([e for e in history() if e[0].request_id != request.id], carefully=True)
        checkpoints.restart()
        assert "COMPLETE" in told(pack_of(cast.team))


def test_an_erasure_of_lists_that_are_about_to_be_read_is_not_called_damage(cast, monkeypatch):
    request = on(day(1), cast)
    endings.end_session(cast.session, System.OPERATOR, "Done.")

    def erased_meanwhile(*_):
        erasure.erase(cast.session, request, "Asked for.", cast.ada)
        raise Damage("The workspace manifest is missing.")

    monkeypatch.setattr(ListWriter, "add_manifests", erased_meanwhile)
    with pytest.raises(Conflict, match="erased while the pack was made"):
        pack_of(cast.team)


def test_the_command_answers_for_any_file_from_a_pack_of_a_period(cast, tmp_path, capsys):
    had, other = on(day(1), cast, {"upi.csv": b"1"}), on(day(1), cast)
    pack, held, mine = tmp_path / "q4.zip", tmp_path / "held", tmp_path / "kept"
    held.write_bytes(b"1")
    mine.mkdir()
    (mine / "a.checkpoint").write_bytes(checkpoints.sign().note.replace("\n", "\r\n").encode())
    pack.write_bytes(pack_of(cast.team))
    arguments = [str(pack), "--key", str(Signer.load().public_key), "--checkpoint", str(mine)]

    assert main([*arguments, "--name", "upi*", "--report", str(tmp_path / "own.html")]) == 0
    printed = capsys.readouterr().out
    assert f"{had.id}  analysts: finished, approved by rita" in printed
    assert str(other.id) not in printed
    assert "No request of the period is left out" in (tmp_path / "own.html").read_text()
    assert main([*arguments, "--file", str(held)]) == 0
    held.write_bytes(b"2")
    assert main([*arguments, "--file", str(held)]) == 1
    assert main([str(pack), "--key", str(Signer.new().public_key)]) == 1
    pack.write_bytes(pack.read_bytes()[:-100])
    assert main(arguments) == 1
    assert "was not copied whole" in capsys.readouterr().err
