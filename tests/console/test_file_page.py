"""A file's page: who read it, what was made from it, and what of that reached a model."""

import hashlib
import html
import re
from datetime import timedelta
from random import Random

import pytest
from django.utils import timezone

from approvals.actions import (
    datasets,
    erasure,
    executions,
    indexing,
    processes,
    sessions,
    tokens,
    uploads,
    workspaces,
)
from approvals.actions.processes import Found
from approvals.files import sources
from approvals.files.archives import Upload
from approvals.models import ProfileVersion, Request, Token
from approvals.queries.access import System
from approvals.search.lineage import changes, onward, report, versions
from approvals.search.lineage.report import Lineage
from approvals.search.lineage.sightings import Use
from approvals.search.lookup import Search
from console.pages import file_view
from console.templatetags.lineage import file_url
from sandbox.jobs import CellResult, Ending, Image, Opened, Outcome
from sandbox.selftest import Probe
from tests.rig.cast import FLAGGED, fresh
from tests.rig.file_operations import operate
from tests.rig.values import CARD

UPI = b"payer,amount\nasha,12\n"


def ran(cast, *opened, files=None, output=b"done\n", is_complete=True, code=FLAGGED, **more):
    """With `None` for `is_complete`, its backend could not tell what it opened."""
    processes.renew_runner_lease(cast.runner_id)
    request = cast.running(code)
    manifest = cast.changed(request.verdict.workspace.manifest, files or {})
    listed = None if is_complete is None else Opened(frozenset(opened), is_complete)
    outcome = Outcome(Ending.FINISHED, 0, output, manifest, opened=listed, **more)
    executions.finish(request.id, outcome)
    return fresh(request)


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def label(request):
    return f"Request {str(request.id)[:8]}"


class Page:
    def __init__(self, client, user, **query):
        indexing.catch_up()
        client.force_login(user)
        response = client.get("/audit/file/", query)
        assert response.status_code == 200
        self.html = response.text
        self.text = self._plain(self.html)

    @property
    def answer(self):
        return self._plain(re.search(r'id="answer">(.*?)</strong>', self.html)[1])

    def rows(self, name):
        return list(map(self._plain, re.findall(r"<tr>\s*<td.*?</tr>", self._part(name), re.S)))

    def row(self, name, request):
        (row,) = (each for each in self.rows(name) if each.startswith(label(request)))
        return row

    def _part(self, name):
        return self.html.partition(f'id="{name}">')[2].partition("</section>")[0]

    def _plain(self, markup):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


@pytest.fixture
def look(cast, client):
    cast.with_inputs({"upi.csv": UPI, "rates.csv": b"1\n"}, on_behalf_of="Meera")
    return lambda user=None, **query: Page(
        client, user or cast.otto, **query or {"name": "upi.csv"}
    )


def test_it_tells_those_that_opened_it_from_those_that_did_not_and_may_have(cast, look):
    Token.objects.update(owner=cast.raj)
    reader, allowed = ran(cast, "upi.csv"), ran(cast, "upi.csv", is_complete=False, code="pass")
    ran(cast, "rates.csv")
    cast.rejected("import ssl, socket")
    unknown = [
        ran(cast, "rates.csv", is_complete=False),
        ran(cast, is_complete=None),
        cast.running(),
    ]

    page = look()

    assert page.answer == (
        "7 requests could reach it; 2 opened it, 2 did not, and for 3 it is not known."
    )
    assert "1 had not run at all" in page.text
    for words in ("analysts", "Belongs to raj", "Claims to act for Meera", "rita"):
        assert words in page.row("opened", reader)
    assert "The policy" in page.row("opened", allowed)
    assert len(page.rows("opened")) == 2
    for request, why in zip(unknown, ["incomplete", "no list", "no result yet"], strict=True):
        assert why in page.row("not-known", request)


def test_versions_and_paths_are_told_apart_and_each_change_has_its_author(cast, look):
    ran(cast, "upi.csv")
    copy = ran(cast, files={"old/upi.csv": b"other"})
    deletion = cast.discard(ran(cast, files={"upi.csv": None}, code="pass"))
    uploads.update(fresh(cast.session), Upload(cast.files({"upi.csv": b"newer"})))
    ran(cast, "upi.csv")
    ran(cast, "upi.csv")

    by_name, by_hash = look(), look(sha256=sha256(UPI))

    counts = {tuple(each.split()[:2]): each.split()[-2:] for each in by_name.rows("versions")}
    assert counts == {
        ("old/upi.csv", sha256(b"other")[:12]): ["4", "0"],
        ("upi.csv", sha256(b"newer")[:12]): ["2", "2"],
        ("upi.csv", sha256(UPI)[:12]): ["3", "1"],
    }
    assert by_hash.answer == "3 requests could reach it; 1 opened it, and 2 did not."
    assert "Added old/upi.csv" in by_name.row("edits", copy)
    assert re.search("Deleted upi.csv .* Discarded by rita", by_hash.row("edits", deletion))
    assert re.match(
        f"An upload .* Changed upi.csv .* It was {sha256(UPI)[:12]}", by_hash.rows("edits")[0]
    )
    assert len(by_hash.rows("edits")) == 2


@pytest.mark.slow
def test_a_move_points_to_the_page_that_counts_every_name(cast, look):
    cast.with_inputs({"upi.csv": UPI}, writable=["*"])
    move = ran(cast, files={"upi.csv": None, "x.csv": UPI})
    ran(cast, "x.csv")

    by_name = look()

    assert re.search("Moved upi.csv .* to x.csv", by_name.row("edits", move))
    assert "A run moved it" in by_name.text
    assert look(sha256=sha256(UPI)).answer.endswith("1 opened it, and 1 did not.")


def test_what_was_made_is_followed_by_hash_into_other_sessions(cast, client, look):
    cast.with_inputs({"before.csv": b"totals"})
    too_early = ran(cast, "before.csv")
    cast.with_inputs({"upi.csv": UPI})
    first = ran(cast, "upi.csv", files={"totals.csv": b"totals", "empty": b""})
    bystander = ran(cast, "empty", files={"unrelated.txt": b"x"})
    cast.with_inputs({"renamed.csv": b"totals"})
    last = ran(cast, "renamed.csv", files={"chart.png": b"png"}, output=f"{CARD}\n".encode())
    workspaces.undo_since(last, cast.rita)

    page = look()

    _, totals, chart = page.rows("made")
    assert re.match(f"1 totals.csv .* {label(first)} .* Opened it . Kept$", totals)
    source = f"Opened the content of totals.csv .* {label(first)}"
    assert re.match(f"2 chart.png .* {source} . Kept, then undone", chart)
    assert re.search("1 file, a picture 1 card number masked", page.row("answers", last))
    assert label(too_early) not in page.text
    assert label(bystander) not in page.text
    assert CARD not in page.html
    assert look(name="totals.csv").answer == "1 request could reach it; 1 did not open it."


def test_a_confidential_file_has_its_outline_and_the_fate_of_each_result(cast, look):
    cast.with_inputs({"pay.csv": UPI}, confidential=["pay.csv"])
    made = {"kept.csv": b"1", "rows.csv": b"2"}
    released = cast.release(ran(cast, "pay.csv", files=made), cast.raj, files=[1])
    dropped = cast.discard(ran(cast, "pay.csv", files={"dropped.csv": b"3"}))
    held = ran(cast, "pay.csv", files={"held.csv": b"4"})

    page = look(name="pay.csv")

    fates = {each.split()[1]: each.split()[-1] for each in page.rows("made")}
    assert fates == {
        **{"kept.csv": "Kept", "rows.csv": "Struck"},
        **{"dropped.csv": "Discarded", "held.csv": "Held"},
    }
    assert re.search(
        "characters of output 1 file .* raj .* striking 1 file", page.row("answers", released)
    )
    assert re.search("No output .* Discarded by rita", page.row("answers", dropped))
    assert "Nothing yet" in page.row("answers", held)
    assert re.search("was given an outline of pay.csv .*payer", page.text)
    assert page.answer == "3 requests could reach it; for 3 it is not known whether it was opened."


def test_a_kernels_later_cells_may_hold_it_until_the_kernel_is_lost(cast, look):
    profile = ProfileVersion.current("jupyter")
    processes.store_self_test(profile, Image("sha256:first", ()), [Probe("frozen", True, "")])
    processes.publish_statuses(cast.runner_id, profile, [Found(image_id="sha256:first")])
    cast.with_inputs({"upi.csv": UPI}, profile="jupyter")
    keeps, loses = CellResult(True, True, ()), CellResult(False, True, ())
    before, reader = ran(cast, cell=keeps), ran(cast, "upi.csv", cell=keeps)
    later = ran(cast, files={"from_memory.csv": b"1"}, cell=loses)
    after = ran(cast, cell=keeps)

    page = look()

    assert f"May hold it in its kernel, from {label(reader)}" in page.row("not-known", later)
    assert "from_memory.csv" in page.rows("made")[0]
    assert label(before) not in page.text
    assert label(after) not in page.text


@pytest.mark.slow
def test_file_operations_that_read_it_are_listed_with_what_they_gave(cast, look):
    read, download = operate(cast, "read", "upi.csv"), operate(cast, "download", "upi.csv")
    operate(cast, "read", "rates.csv")
    operate(cast, "list", "")

    page = look()

    assert page.answer == "4 requests could reach it; 2 opened it, and 2 did not."
    assert f"{len(read.answer.output)} characters" in page.row("answers", read)
    assert "The whole file" in page.row("answers", download)


@pytest.mark.slow
def test_in_a_confidential_session_an_operation_still_tells_what_it_read(cast, look):
    cast.with_inputs({"pay.csv": UPI, "notes.txt": b"1"}, confidential=["pay.csv"])
    cast.release(operate(cast, "read", "pay.csv"))
    cast.release(operate(cast, "read", "notes.txt"))
    cast.release(operate(cast, "grep", "", text="asha"))

    assert look(name="pay.csv").answer.endswith(
        "1 opened it, 1 did not, and for 1 it is not known."
    )


@pytest.mark.slow
def test_a_datasets_file_has_a_page(cast, client, look, tmp_path):
    cast.with_inputs({"source.csv": b"source"})
    ran(cast, "source.csv", files={"draft.csv": b"q4"})
    (folder := tmp_path / "source").mkdir()
    (folder / "q4.csv").write_bytes(b"q4")
    (folder / "q3.csv").write_bytes(b"q3")
    datasets.add("sales", sources.listed(folder), [cast.team])
    cast.session = cast.open_session(datasets=["sales"])
    reader = ran(cast, "datasets/sales/q4.csv")
    ran(cast, "datasets/sales/q3.csv")

    for page in (look(name="q4.csv"), look(sha256=sha256(b"q4"))):
        assert page.answer == "2 requests could reach it; 1 opened it, and 1 did not."
        assert "datasets/sales/q4.csv" in page.row("opened", reader)
    assert "name=datasets%2Fsales%2Fq4.csv" in client.get(f"/requests/{reader.id}/record").text
    assert label(reader) in look(name="source.csv").rows("answers")[1]


@pytest.mark.slow
def test_a_datasets_file_is_seen_opened_under_a_masked_name_and_once_removed(
    cast, client, look, tmp_path
):
    (folder := tmp_path / "source").mkdir()
    (folder / f"{CARD}.pdf").write_bytes(b"statement")
    datasets.add("bank", sources.listed(folder), [cast.team])
    cast.session = cast.open_session(datasets=["bank"])
    ran(cast, f"datasets/bank/{CARD}.pdf")
    ran(cast)

    assert (
        look(name="[card].pdf").answer == "2 requests could reach it; 1 opened it, and 1 did not."
    )
    assert client.get("/audit/", {"q": "opened:[card].pdf"}).text.count("Opened it") == 1
    assert "has [card] in place of" in look(name="[card:bbbbbbbbb].pdf").text

    datasets.remove("bank")

    page = look(name="[card].pdf")
    assert page.answer == "1 request could reach it; 1 opened it."
    assert "2 requests could read a version of a dataset that has been removed" in page.text
    assert CARD not in page.html


@pytest.mark.slow
def test_an_erased_request_that_had_it_in_a_dataset_is_counted_once(cast, look, tmp_path):
    (folder := tmp_path / "source").mkdir()
    (folder / "q4.csv").write_bytes(b"q4")
    datasets.add("sales", sources.listed(folder), [cast.team])
    cast.session = cast.open_session(datasets=["sales"])
    ran(cast, "datasets/sales/q4.csv")
    sessions.leave(fresh(cast.session))
    erasure.erase(fresh(cast.session), None, "Asked for.", cast.ada)

    page = look(name="q4.csv")

    assert "1 run has no list of opened files since an erasure" in page.text
    assert "not counted" not in page.text


def test_a_name_that_another_labels_is_masked_in_every_table(cast, client, look):
    cast.with_inputs({"password": b"1", "tr0ub4dor-3": b"2"})
    request = ran(cast, "tr0ub4dor-3", files={"tr0ub4dor-3": None})
    client.force_login(cast.otto)
    client.get(f"/requests/{request.id}/workspace/1")
    cast.with_inputs({"source": b"2"})
    ran(cast, "source", files={"password": b"3", "tr0ub4dor-4": b"4"})

    page = look(sha256=sha256(b"2"))

    assert all(map(page.rows, ("made", "edits", "people")))
    assert "tr0ub4dor" not in page.html


def test_a_name_that_cannot_be_seen_does_not_match_everything(cast, client, look):
    assert "only invisible characters" in look(name="\u200b").text
    assert "only invisible characters" in client.get("/audit/", {"session": "\u200b"}).text


def test_people_who_took_it_are_listed_and_those_who_took_another_are_not(cast, client, look):
    request = ran(cast)
    for user, call, index in (
        (cast.rita, client.get, 1),
        (cast.raj, client.get, 0),
        (cast.ada, client.post, 1),
    ):
        client.force_login(user)
        assert call(f"/requests/{request.id}/workspace/{index}").status_code == 200

    revealed, downloaded = look().rows("people")

    assert "ada Downloaded it with its real values upi.csv" in revealed
    assert "rita Previewed or downloaded upi.csv" in downloaded


def test_a_masked_name_is_neither_shown_nor_confirmed(cast, client, look):
    cast.with_inputs({f"{CARD}.csv": b"statement"})
    request = ran(cast, f"{CARD}.csv", files={f"out-{CARD}.txt": b"made"})
    client.force_login(cast.otto)
    client.get(f"/requests/{request.id}/workspace/0")

    page = look(sha256=sha256(b"statement"))

    assert page.answer == "1 request could reach it; 1 opened it."
    assert len(page.rows("made")) == len(page.rows("people")) == 1
    assert CARD not in page.html
    for guess in (f"{CARD}.csv", f"{CARD[:8]}*"):
        assert look(name=guess).answer == "No request could reach it."


def test_an_erased_request_is_owned_up_to_and_shows_nothing(cast, client, look):
    secret = ran(cast, "upi.csv", files={"secret-name.csv": b"1"})
    client.force_login(cast.rita)
    client.get(f"/requests/{secret.id}/changes/0")
    workspaces.undo_since(secret, cast.rita)
    ran(cast, "upi.csv")
    sessions.leave(fresh(cast.session))
    erasure.erase(fresh(cast.session), secret, "Asked for.", cast.ada)

    page = look()

    assert page.answer == "1 request could reach it; 1 opened it."
    assert "1 request in this period was erased" in page.text
    assert "secret-name" not in page.html


def test_the_trail_stops_at_the_auditors_teams_and_the_period_narrows_it(cast, look):
    old = ran(cast, "upi.csv")
    Request.objects.filter(id=old.id).update(submitted_at=timezone.now() - timedelta(days=40))
    ran(cast, "upi.csv", files={"totals.csv": b"totals"})
    secret = tokens.create("theirs", cast.other_team, System.OPERATOR)
    cast.team, cast.token = cast.other_team, Token.holding(secret)
    cast.with_inputs({"their-copy.csv": b"totals"})
    theirs = ran(cast, "their-copy.csv", code="pass")

    page = look(name="upi.csv", since=timezone.localdate() - timedelta(days=1))

    assert page.answer == "1 request could reach it; 1 opened it."
    assert label(theirs) not in page.text
    assert look(cast.outsider).answer == "No request could reach it."


@pytest.mark.parametrize(
    ("module", "limit", "words"),
    [
        (report, "MOST_REQUESTS", "cut short"),
        (versions, "SPANS_A_SESSION", "more files than one page can follow"),
        (changes, "RUNS_COMPARED", "There may be more"),
        (onward, "MOST_FILES", "The trail goes on"),
        (onward, "MOST_STEPS", "The trail goes on"),
        (file_view, "RUNS_A_PAGE", "Runs 1 to 1 of the 2"),
    ],
)
@pytest.mark.slow
def test_it_says_when_a_list_is_cut(cast, look, monkeypatch, module, limit, words):
    ran(cast, "upi.csv", files={"a.csv": b"a"})
    ran(cast, "upi.csv", files={"b.csv": b"b"})
    ran(cast, "a.csv", files={"c.csv": b"c", "old/upi.csv": b"d"})
    assert words not in look().text

    monkeypatch.setattr(module, limit, 1)

    assert words in look().text


def test_bad_input_is_answered_in_words_and_markup_stays_text(cast, look):
    cast.with_inputs({"<img src=x>.csv": b"1"})
    ran(cast, "<img src=x>.csv", files={"<img src=y>&": b"2"})

    page = look(name="<img src=x>.csv", page="-3")

    assert page.answer == "1 request could reach it; 1 opened it."
    assert not re.search("<img src=[xy]", page.html)
    assert "12 to 64 hex digits" in look(sha256="xyz").text
    assert "Give only one" in look(name="a", sha256="a" * 64).text
    assert "Give a file's name" in look(name=" ").text


def test_only_those_who_audit_its_team_get_links_to_it(cast, client, look):
    request = ran(cast, files={"data": b"1"})
    links = [file_url("upi.csv", sha256(UPI)), file_url("data", sha256(b"1"))]
    assert links[1].endswith("name=%2Fdata")

    for user in (cast.otto, cast.rita):
        client.force_login(user)
        for path in (f"/requests/{request.id}/record", f"/sessions/{request.session_id}/"):
            page = client.get(path).text
            assert [link in page for link in links] == [user == cast.otto] * 2


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_counts_and_the_trail_agree_with_what_was_done(cast, seed):
    chance, expected, derived, exposed = Random(seed), {}, set(), set()
    files, made = {"upi.csv": UPI, "other.csv": b"other"}, {}
    cast.with_inputs(files)
    for number in range(24):
        if chance.random() < 0.25:
            carried = chance.sample(sorted(made), min(2, len(made)))
            files = {f"in/{name}": made[name] for name in carried} | {"other.csv": b"other"}
            files |= {"upi.csv": UPI} if chance.random() < 0.6 else {}
            cast.with_inputs(files)
        opened = [name for name in files if chance.random() < 0.25]
        is_complete, new = chance.random() < 0.85, {f"{number}.csv": f"made {number}".encode()}
        request = ran(cast, *opened, files=new, is_complete=is_complete)
        if "upi.csv" in files:
            unopened = Use.NOT_OPENED if is_complete else Use.INCOMPLETE
            expected[request.id] = Use.OPENED if "upi.csv" in opened else unopened
        if any(files[name] in {UPI, *derived} for name in (opened if is_complete else files)):
            exposed.add(request.id)
            derived.update(new.values())
        files, made = files | new, made | new
    indexing.catch_up()

    lineage = Lineage(Search(team_ids=[cast.team.id], file="upi.csv"))
    trail = lineage.trail_from(lineage.leads)

    assert {each.request_id: each.use for each in lineage.sightings} == expected
    assert {each.run.request.id for each in trail.readers} == exposed
    assert {each.effect.change.after for each in trail.made} == set(map(sha256, derived))
