"""A search finds what a reading of every request would, or says what it could not read."""

import hashlib
import json
from random import Random

import pytest

from approvals.actions import (
    confidential,
    datasets,
    erasure,
    executions,
    indexing,
    scrubbing,
    sessions,
    tokens,
)
from approvals.actions.writing import writing
from approvals.audit.verify import verify
from approvals.errors import Conflict
from approvals.files import sources
from approvals.models import SearchProgress, SearchText, Token
from approvals.models.search import SearchDatasetFile, SearchOpenedFile, SearchPassage, SearchPin
from approvals.queries.access import System
from approvals.search import documents, matches, parts
from approvals.search.excerpts import excerpts
from approvals.search.hints import NOT_SEARCHED
from approvals.search.lookup import Search
from console.api import auditors
from console.commands import audit_exports
from mayrun_verify.file_names import FilePattern
from sandbox.jobs import Ending, Opened, Outcome
from tests.approvals.audit.test_forged_rows import setting, unnoticed
from tests.approvals.test_standing import HOME
from tests.console.test_standing_page import press
from tests.rig.agent import Agent
from tests.rig.cast import FLAGGED, fresh, key
from tests.rig.file_operations import operate
from tests.rig.values import CARD, KEY

pytestmark = pytest.mark.filterwarnings("ignore:StreamingHttpResponse")

WORDS = ["refund", "it's", "a-b", "zq", "net total", "f(x)", "100%", "caf\u00e9"]
FILES = ["upi.csv", "old_upi.csv", "in/UPI_2.csv", "upix2.csv", "Stra\u00dfe.txt", "a%b"]
PATTERNS = [*FILES, "upi", "upi*.csv", "*.csv", "upi?2.csv", "in/", "a", "strasse", "%", "*"]
TYPOGRAPHY = str.maketrans({"'": "\u2019", "-": "\u2013", " ": "\u00a0", "\u00e9": "e\u0301"})


def search(cast, text="", **asked):
    indexing.catch_up()
    return Search(team_ids=[cast.team.id], text=text, **asked)


def found(cast, text="", **asked):
    """The page, the totals and the export must all agree."""
    asked = search(cast, text, **asked)
    exported = [request_id for batch in asked.batches() for request_id in batch]
    paged = []
    while page := asked.newest(4, paged[-1].number if paged else None):
        paged += page
    assert [entry.request_id for entry in paged] == exported[::-1]
    assert (asked.total(), asked.total(3)) == (len(exported), min(3, len(exported)))
    return set(exported)


def hints(cast, text="", **asked):
    return " ".join(search(cast, text, **asked).hints)


def shown(cast, text="", **asked):
    asked = search(cast, text, **asked)
    (own,) = excerpts(asked, [asked.newest(1)[0].number]).values()
    return [(each.place, each.before + each.match + each.after) for each in own]


def ran(cast, opened, code="pass", output=b"", exit_code=0, is_complete=True):
    request = cast.running(code)
    manifest, told = request.verdict.workspace.manifest, Opened(frozenset(opened), is_complete)
    executions.finish(
        request.id, Outcome(Ending.FINISHED, exit_code, output, manifest, opened=told)
    )
    return fresh(request)


def index_text():
    texts = SearchText.objects.values_list("output", flat=True)
    return "".join([*texts, *SearchPassage.objects.values_list("text", flat=True)])


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_any_query_finds_what_a_reading_of_every_request_does(cast, monkeypatch, seed):
    def typed(text):
        return text.translate(TYPOGRAPHY) if chance.random() < 0.5 else text

    def a_query(depth):
        """Its text, and the requests that it means."""
        kind = chance.choice(["word", "file", "opened", "outcome", *["OR", "AND", "NOT"] * depth])
        if kind in ("OR", "AND"):
            (one, its), (other, others) = a_query(depth - 1), a_query(depth - 1)
            return f"({one} {kind} {other})", its | others if kind == "OR" else its & others
        if kind == "NOT":
            text, meant = a_query(depth - 1)
            return f"NOT {text}", set(facts) - meant
        value = chance.choice({"word": WORDS, "outcome": ["failed"]}.get(kind, PATTERNS))
        test = FilePattern(value).matches if kind in ("file", "opened") else value.__eq__
        text = f"\u201c{typed(value)}\u201d" if kind == "word" else f"{kind}:{value}"
        return text, {each for each, own in facts.items() if any(map(test, own[kind]))}

    chance, facts = Random(seed), {}
    monkeypatch.setattr(documents, "PASSAGE_LENGTH", 64)
    monkeypatch.setattr(documents, "OVERLAP", 16)
    monkeypatch.setattr(matches, "NEWEST_TRIED", 2)
    monkeypatch.setattr(matches, "MOST_TRIED", 6)
    monkeypatch.setattr(parts, "NUMBERS_A_READ", 4)
    for _ in range(3):
        cast.with_inputs(dict.fromkeys(files := chance.sample(FILES, 2), b"1"))
        for _ in range(3):
            words, exit_code = chance.sample(WORDS, 3), chance.randrange(2)
            output = "".join(f"{'.' * chance.randrange(90)} {typed(w)}\n" for w in words[1:])
            opened = chance.sample(files, chance.randrange(3))
            request = ran(cast, opened, f"pass # {typed(words[0])}", output.encode(), exit_code)
            outcome = ["failed"] * exit_code
            facts[request.id] = {"word": words, "file": files, "opened": opened, "outcome": outcome}

    for _ in range(80 if seed else 8):
        text, meant = a_query(chance.randrange(3))
        assert found(cast, text) == meant, text


def test_the_middle_of_a_long_output_is_found_and_masked_wherever_it_is_cut(cast):
    line = "row ok\n" * 10_000
    seam = "x" * (5 * documents.PASSAGE_LENGTH - len(line) - 8)
    request = cast.finished(
        "pass", f"{line}{seam} {CARD} {KEY} unreconciled\n{line}{line}".encode()
    )

    assert found(cast, "unreconciled") == found(cast, "[card:") == {request.id}
    assert shown(cast, "unreconciled")[0][0] == "output"
    assert (CARD[:7] in index_text(), KEY[:12] in index_text()) == (False, False)
    assert "masked (card)" in hints(cast, CARD)


@pytest.mark.slow
def test_long_outputs_are_written_and_erased_a_little_at_a_time(cast, monkeypatch):
    monkeypatch.setattr(indexing, "LENGTH_HELD", 1000)
    # SQLite cannot do this inside the test's transaction.
    monkeypatch.setattr(scrubbing, "_empty_write_ahead_log", lambda: True)
    both = [cast.finished("pass", b"private row\n" * 30_000 + end) for end in (b"1", b"2")]
    sessions.leave(cast.session)
    assert found(cast, "private") == {each.id for each in both}
    verify()
    before = SearchPassage.objects.count()

    erasure.erase(fresh(cast.session), None, "Asked.", cast.ada)

    assert SearchPassage.objects.count() in (0, before - indexing.PASSAGES_AN_ERASURE)
    assert Search(team_ids=[cast.team.id], text="private").total() == 0
    verify()
    scrubbing.scrub()
    assert "private" not in index_text()
    assert "2 requests was erased" in hints(cast, "private")
    assert hints(cast, agent="analysts") == ""
    assert hints(cast, "private", outcome="failed") == NOT_SEARCHED


@pytest.mark.slow
def test_what_the_index_leaves_out_of_an_output_is_owned_up_to(cast, monkeypatch):
    monkeypatch.setattr(documents, "OUTPUT_BYTES", 1024 * 1024)
    half = b"row ok\n" * 80_000
    cast.finished("pass", half + b"beyond\n" + half + b"last")
    redrawn = cast.finished("pass", b"1%\r2%\n" + half[:70_000] + b"70020030040 kept\n" + half)

    assert [len(found(cast, text)) for text in ("beyond", "last", "70020030040")] == [0, 1, 0]
    assert found(cast, "kept") == {redrawn.id}
    assert "Of 1 output over" in hints(cast, "beyond")
    assert "redrew" in hints(cast, "70020030040")


def test_names_are_found_bare_and_by_their_prefixes(cast):
    reviewed = cast.finished(FLAGGED)
    cast.token = Token.holding(tokens.create("nightly", cast.team, System.OPERATOR, owner=cast.raj))
    owned = cast.finished("pass", session=cast.open_session("Month end"))

    for text in ("Rita", "analysts", "reviewer:Rita", "NOT agent:nightly"):
        assert found(cast, text) == {reviewed.id}, text
    for text in ("raj", "nightly", "owner:raj", 'session:"month end" pass', "reviewer:(policy)"):
        assert found(cast, text) == {owned.id}, text


@pytest.mark.slow
def test_a_standing_approval_is_its_givers_and_a_file_operation_the_policys(cast, client):
    client.force_login(cast.rita)
    press(client, first := cast.submit(HOME), scope="session", days="7")
    cast.finish(fresh(first))
    operation, covered = operate(cast, "read", "a.txt"), cast.submit(HOME)

    assert found(cast, "reviewer:rita") == found(cast, "rita") == {first.id, covered.id}
    assert found(cast, "reviewer:(policy)") == {operation.id}
    assert found(cast, "NOT reviewer:(policy)") == {first.id, covered.id}


def test_a_value_that_an_earlier_policy_masked_is_owned_up_to(cast):
    cast.use_policy("[patterns]\nstaff-id = 'EMP-\\d+'")
    cast.finished("pass", b"EMP-004211")
    cast.use_policy("")

    assert found(cast, "EMP-004211") == set()
    assert "masked (staff-id)" in hints(cast, "EMP-004211")


def test_words_that_find_nothing_are_told_what_is_not_searched(cast):
    cast.finished("pass")

    assert (hints(cast, "pass"), hints(cast, "refund")) == ("", NOT_SEARCHED)


def test_an_opened_file_is_masked_as_it_is_beside_the_others(cast):
    cast.with_inputs({"password": b"1", "tr0ub4dor-3": b"2"})
    request = ran(cast, ["tr0ub4dor-3"])
    ((_, name),) = shown(cast, file=hashlib.sha256(b"2").hexdigest())

    assert found(cast, "opened:tr0ub4dor") == set()
    assert found(cast, file=name.split()[0], opened=True) == {request.id}


def test_the_commands_hints_wait_for_the_index(cast, capsys):
    cast.with_inputs({"upi.csv": b"1"})
    cast.finished("pass")

    audit_exports._search(None, {"q": "opened:upi.csv"})

    assert "For 1 run that could reach upi.csv" in capsys.readouterr().err


def test_a_whole_name_tells_of_the_files_that_only_have_it_in_theirs(cast):
    cast.with_inputs({"Old_UPI.csv": b"1"})
    old = cast.finished("pass")
    cast.with_inputs({"upi.csv": b"2"})
    new = cast.finished("print(2 ** 3, a*b)")

    assert found(cast, file="upi.csv") == found(cast, "upi*.csv") == found(cast, "a*b") == {new.id}
    assert "such as Old_UPI.csv. To include them, ask for *upi.csv*" in hints(cast, file="upi.csv")
    assert found(cast, file="*upi.csv*") == found(cast, file="upi") == {old.id, new.id}
    assert hints(cast, file="upi") == ""
    assert Search(team_ids=[cast.other_team.id], file="upi.csv").hints == []


def test_runs_that_may_have_opened_a_file_are_counted(cast):
    cast.with_inputs({"upi.csv": b"1"})
    reader, _ = ran(cast, ["upi.csv"]), ran(cast, [])
    assert hints(cast, "opened:upi.csv") == ""
    ran(cast, [], is_complete=False)
    cast.finished("pass")

    sha256 = hashlib.sha256(b"1").hexdigest()
    assert found(cast, "opened:upi.csv") == found(cast, file=sha256, opened=True) == {reader.id}
    assert "For 2 runs that could reach upi.csv" in hints(cast, "opened:upi.csv")


@pytest.mark.slow
def test_a_session_that_becomes_confidential_no_longer_shows_what_was_opened(cast):
    cast.with_inputs({"upi.csv": b"1"})
    ran(cast, ["upi.csv"])
    indexing.catch_up()

    with writing():
        confidential.mark(cast.session, {"upi.csv": "A table."})

    verify()
    assert found(cast, "opened:upi.csv") == set()
    verify()


@pytest.mark.slow
def test_a_datasets_files_are_found_for_as_long_as_it_is_stored(cast, tmp_path):
    (folder := tmp_path / key()).mkdir()
    for name in ("Q1.csv", "q2.csv", "EMP-004211.pdf", f"{CARD}.pdf"):
        (folder / name).write_text(name)
    cast.use_policy("[patterns]\nstaff-id = 'EMP-\\d+'")
    datasets.add("books", sources.listed(folder), [cast.team])
    cast.finished("pass")
    cast.session = cast.open_session(datasets=["books"])
    reader, other = ran(cast, ["datasets/books/q2.csv"]), ran(cast, [])
    sha256 = hashlib.sha256(b"Q1.csv").hexdigest()

    for text in ("q1.csv", "file:books/q?.csv", "file:datasets/books/", f"file:{sha256[:12]}"):
        assert found(cast, text) == {reader.id, other.id}, text
    assert shown(cast, "q1.csv") == [("files", "datasets/books/Q1.csv")]
    assert found(cast, "004211 OR 41111111") == set()
    listed, opened, pins = (
        m.objects.all() for m in (SearchDatasetFile, SearchOpenedFile, SearchPin)
    )
    forgeries = {
        "file hidden": listed.filter(name__contains="q1").delete,
        "file renamed": setting(listed, name="/a\t"),
        "pin dropped": pins.delete,
        "reading hidden": opened.delete,
    }
    assert unnoticed(forgeries) == []

    datasets.remove("books")
    verify()
    assert (found(cast, file="q1.csv"), found(cast, file="q2.csv")) == (set(), {reader.id})
    assert "2 requests could read a version of a dataset" in hints(cast, file="q1.csv")
    assert not listed.exists()
    datasets.add("books", sources.listed(folder), [cast.team])
    assert found(cast, file="q1.csv") == {reader.id, other.id}
    verify()


def test_an_export_fails_if_the_index_is_emptied_under_it(cast):
    cast.finished("pass")
    batches = search(cast, "pass").batches()
    next(batches)

    SearchProgress.objects.update(scanner="")

    with pytest.raises(Conflict, match="rebuilt"):
        list(batches)


def test_the_api_pages_counts_hints_and_refuses(cast, monkeypatch):
    def get(path):
        return auditor.call("GET", path)

    auditor = Agent(cast, tokens.create("siem", cast.team, cast.ada, Token.Role.AUDITOR))
    requests = [cast.finished(f"print('{word}')") for word in ("apple", "pear", "plum")]
    with monkeypatch.context() as patched:
        patched.setattr(auditors, "CATCH_UP_SECONDS", 0)
        assert get("/search?q=apple").status_code == 409

    first = get("/search?q=apple OR plum&limit=1").json()
    second = get(f"/search?q=apple OR plum&limit=1&before={first['before']}").json()

    ids = [each["id"] for page in (first, second) for each in page["requests"]]
    assert ids == [str(requests[2].id), str(requests[0].id)]
    assert (first["total"], second["total"], second["before"]) == (2, 2, None)
    assert first["hints"] == ['Read as "apple" OR "plum".']
    assert json.loads(get("/export?q=apple OR plum")["Mayrun-Hints"]) == first["hints"]
    refusals = {
        "search=apple": "no parameter 'search'",
        "file=a&file=b": "Give `file` once",
        "q=NOT agent:analyst": "Choose from: analysts",
        "opened=true": "Name the file",
    }
    for query, reason in refusals.items():
        for route in ("/search", "/export"):
            assert reason in get(f"{route}?{query}").text
