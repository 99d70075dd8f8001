import re
import tracemalloc
from datetime import UTC, datetime
from html.parser import HTMLParser
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from approvals.actions import (
    decisions,
    endings,
    erasure,
    executions,
    people,
    policies,
    standing,
    tokens,
)
from approvals.audit import request_table
from approvals.audit.stored import in_order
from approvals.models import Event, Request, Role, Token
from approvals.queries.access import System
from mayrun_verify import receipt, table
from mayrun_verify.report import About, Report, listing
from sandbox.jobs import Ending, Opened, Outcome
from tests.rig.cast import fresh
from tests.rig.packs import members_of, pack_of, told

HOME = "import os\nprint(os.environ.get('HOME'))\n"
HOSTILE = '</pre></td><script>alert(1)</script><img src="//x" onerror="y">\u202eabc\x1b'


class Page(HTMLParser):
    """Its text, with a space for each tag, and the names of its tags and attributes."""

    def __init__(self, html):
        super().__init__()
        self.names, self.ids, self._parts = set(), [], []
        self.feed(html)
        self.text = " ".join(" ".join(self._parts).split())

    def handle_starttag(self, tag, attrs):
        self.names.update([tag, *dict(attrs)])
        self.ids += [value for name, value in attrs if name == "id"]

    def handle_data(self, data):
        self._parts.append(data)


def about(**given):
    plain = {"teams": ["default"], "since": None, "until": None, "zone": "UTC", "made_by": "otto"}
    signed = {"made_at": timezone.now(), "key": "a-key", "proves": [], "does_not_prove": []}
    return About(**plain | signed | given)


def page_of(rows, **given):
    report = Report()
    for row in rows:
        report.add(row)
    return Page("".join(report.chunks(about(**given))))


def recorded(cast, **given):
    ids = list(Request.objects.order_by("submitted_at").values_list("id", flat=True))
    stored = in_order(Event.objects.filter(team_id=cast.team.id, session_id=None))
    rules = [receipt.Event(each.fields, each.content) for each in stored]
    return page_of(request_table.rows([ids]), rules=rules, **given)


def run(cast, code, opened, **options):
    request = cast.running(code, **options)
    manifest = request.verdict.workspace.manifest
    executions.finish(request.id, Outcome(Ending.FINISHED, 0, b"", manifest, opened=opened))
    return fresh(request)


def a_row(**cells):
    plain = {"submitted": "2026-10-01T00:00:00.000000Z", "status": "expired", "type": "code"}
    return dict.fromkeys(table.COLUMNS, "") | plain | cells


def test_the_first_page_says_how_many_opened_the_file_and_who_allowed_them(cast):
    cast.with_inputs({"in/upi.csv": b"1", "other.csv": b"2"})
    run(cast, "print(1)", Opened(frozenset({"in/upi.csv"}), is_complete=True))
    run(cast, HOME, Opened(frozenset({"in/upi.csv"}), is_complete=False))
    run(cast, "print(2)", Opened(frozenset({"other.csv"}), is_complete=True))
    run(cast, "print(3)", Opened(frozenset({"other.csv"}), is_complete=False))
    run(cast, "print(4)", None)
    cast.rejected()

    text = recorded(cast, file="upi*.csv").text

    assert "Of these, 5 ran and at least 2 opened it." in text
    assert (
        "Opened it 2 Ran, and did not open it 1 Ran, not known if it opened it 2 Did not run 1"
    ) in text
    assert "rita (1 opened it) 1 The policy alone (1 opened it) 4 Not allowed 1" in text


def test_it_says_not_proven_complete_whenever_the_verifier_does(cast):
    def warning(**asked):
        pack = pack_of(cast.team, **asked)
        text = Page(members_of(pack)["report.html"].decode()).text
        found = text.partition("Not proven complete.")[2]
        assert bool(found) == ("NOT PROVEN COMPLETE" in told(pack))
        return found

    cast.with_inputs({"upi.csv": b"1"})
    gone = cast.finished()
    assert not warning(file="upi.csv")
    endings.end_session(gone.session, System.OPERATOR, "Done.")
    erasure.erase(gone.session, None, "Asked for.", cast.ada)

    assert str(gone.id) in warning(file="upi.csv")
    assert "The console chose" in warning(text="print")
    assert not warning()


def test_a_placeholder_is_not_passed_off_as_what_the_agent_got():
    masked = a_row(told="[card:abc]")

    assert "The agent got the values" not in page_of([masked]).text
    assert "The agent got the values" in page_of([masked | {"in_clear": "1 card number"}]).text


def test_it_points_out_what_deserves_attention(cast):
    cast.token = Token.holding(tokens.create("books", cast.team, System.OPERATOR, owner=cast.raj))
    cast.session = cast.open_session()
    cast.finished("print(1)", b"asha@example.com\n")
    edited = cast.submit()
    decisions.edit_and_approve(edited, cast.rita, edited.verdict.digest, ["print(2)\n"], "")
    cast.finish(fresh(edited))
    own = cast.submit(HOME)
    standing.grant(own, cast.raj, own.verdict.digest)
    cast.finish(own)
    cast.finished(HOME)

    text = recorded(cast).text

    assert dict(re.findall(r"(Values in clear|Edited|Owner approved) 1 .*? See #(\d)", text)) == {
        "Values in clear": "1",
        "Edited": "2",
        "Owner approved": "3",
    }
    assert "raj , by standing approval 1" in text
    assert "these requests: answer not recorded, outcome unknown, network, no sandbox" in text


@pytest.mark.parametrize(
    ("cells", "label"),
    [
        ({"network": "pypi.org"}, "Network"),
        ({"not_guaranteed": "bound\ncontained"}, "No sandbox"),
        ({"failed_walls": "memory"}, "Failed self-test"),
    ],
)
def test_a_weak_sandbox_counts_only_if_code_ran_in_it(cells, label):
    ran = a_row(status="running", started_at="2026-10-01T00:00:01.000000Z", **cells)

    assert re.search(rf"{label} 1 [^#]* See #2 \.", page_of([a_row(**cells), ran]).text)


def test_it_has_only_the_rules_and_roles_of_its_period(cast):
    cast.use_policy("expiry_seconds = 111")
    people.set_role(cast.raj, cast.team, None, cast.ada)
    cast.use_policy("expiry_seconds = 222")
    since = timezone.now()
    cast.use_policy("expiry_seconds = 333")
    people.set_role(cast.rita, cast.team, Role.AUDITOR, cast.ada)
    until = timezone.now()
    policies.adopt(cast.team, 'version = 1\nname = "later"', cast.ada)
    people.set_role(cast.raj, cast.team, Role.ADMIN, System.OPERATOR)

    text = recorded(cast, since=since, until=until).text

    assert re.findall(r"\w+ , version \d", text) == ["ours , version 3", "ours , version 4"]
    assert "expiry_seconds = 333" in text
    assert re.findall(r"(rita|raj) (reviewer|auditor|admin)", text) == [
        ("rita", "reviewer"),
        ("rita", "auditor"),
    ]


def test_no_text_becomes_markup_or_reorders_the_page(cast):
    cast.use_policy("# <script>alert(1)</script>\u202e")
    cast.with_inputs({"<script>\u202e.csv": b"1"}, title=HOSTILE, on_behalf_of=HOSTILE)
    cast.finished(f"# {HOSTILE}", HOSTILE.encode(), {"<img src=x>": b"2"}, task=HOSTILE)
    cast.rejected(reason=HOSTILE)
    words = dict.fromkeys(("teams", "proves", "does_not_prove", "checked"), (HOSTILE,))
    words |= dict.fromkeys(("file", "made_by", "key", "zone"), HOSTILE)

    page = recorded(cast, search={HOSTILE: HOSTILE}, **words)

    assert not page.names & {"script", "img", "src", "onerror", "link"}
    assert not re.search("[\u202e\x1b]|url\\(|@import", page.text)
    assert '<img src="//x" onerror="y">[U+202E]abc[U+001B]' in page.text


def test_a_period_is_told_in_the_days_that_were_chosen():
    zone = ZoneInfo("Asia/Kolkata")
    since = datetime(2026, 10, 1, tzinfo=zone).astimezone(UTC)
    until = datetime(2026, 12, 31, 23, 59, 59, 999999, tzinfo=zone).astimezone(UTC)

    assert about(since=since, until=until, zone=zone.key).period == "1 Oct 2026 to 31 Dec 2026"
    assert about(since=since, zone="No/Such").period == "From 30 Sep 2026, 18:30:00"


def test_only_the_verifiers_report_says_that_it_was_checked():
    assert "mayrun-verify PACK" in page_of([]).text
    assert "Checked by" not in page_of([]).text
    assert "which wrote this report All is well." in page_of([], checked=["All is well."]).text


def test_a_long_list_is_cut_but_keeps_what_matters_and_counts_all(monkeypatch):
    monkeypatch.setattr(listing, "MOST_LISTED", 12)
    rows = [a_row(in_clear="1 secret" * (number > 40)) for number in range(1, 51)]

    page = page_of(rows)

    assert page.ids == [f"request-{number}" for number in (1, 2, *range(41, 51))]
    assert "This list is cut to 12 of 50 requests." in page.text
    assert "Expired undecided 50" in page.text


@pytest.mark.slow
def test_its_memory_does_not_grow_with_its_requests():
    def peak(count):
        tracemalloc.start()
        report = Report()
        for number in range(count):
            opened = "\n".join(f"{number:064x}  {number}/{n}/upi.csv" for n in range(3))
            report.add(a_row(files_opened=opened, digest=f"{number:05000}"))
        for _ in report.chunks(about(file="upi.csv")):
            pass
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(4_000) < 1.2 * peak(1_000)
