import csv
import html
import io
import json
import re
from datetime import UTC, datetime

import pytest
from django.utils.html import strip_tags

from approvals.actions import decisions, indexing, submissions
from approvals.actions.writing import writing
from approvals.audit import request_table
from approvals.audit.log import Entry, record
from approvals.models import Decision, Event, Request
from tests.rig.cast import fresh


@pytest.fixture
def requests(cast, client):
    client.force_login(cast.otto)
    by_raj = cast.submit(session=cast.open_session("Payroll, März"))
    decisions.reject(by_raj, cast.raj, by_raj.verdict.digest)
    Request.objects.filter(id=by_raj.id).update(submitted_at=datetime(2025, 3, 9, 20, tzinfo=UTC))
    return {
        "rejected": by_raj,
        "automatic": cast.finished("print(1)"),
        "failed": cast.finished(exit_code=2),
    }


def listed(page):
    return re.findall(r'href="/requests/([-\w]+)/record"', page.text)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", ["failed", "automatic", "rejected"]),
        ("session=payROLL", ["rejected"]),
        ("agent=analysts&reviewer=rita", ["failed"]),
        ("reviewer=(policy)", ["automatic"]),
        ("outcome=succeeded", ["automatic"]),
        ("outcome=failed", ["failed"]),
        ("outcome=ran", ["failed", "automatic"]),
        ("outcome=rejected", ["rejected"]),
        ("since=2025-03-09&until=2025-03-09", ["rejected"]),
        ("since=2025-03-10", ["failed", "automatic"]),
        ("since=0001-01-01&until=9999-12-31", ["failed", "automatic", "rejected"]),
    ],
)
def test_filters(client, requests, query, expected):
    assert listed(client.get(f"/audit/?{query}")) == [str(requests[name].id) for name in expected]


def test_a_session_is_found_by_its_id(client, requests):
    rejected = requests["rejected"]

    assert listed(client.get(f"/audit/?session={rejected.session_id}")) == [str(rejected.id)]


def test_days_are_those_of_the_readers_zone(client, requests):
    client.cookies["mayrun_zone"] = "Asia/Kolkata"

    page = client.get("/audit/?since=2025-03-10&until=2025-03-10")

    assert listed(page) == [str(requests["rejected"].id)]
    assert "10 Mar 2025 01:30:00" in strip_tags(page.text)


@pytest.mark.parametrize("query", ["since=yesterday", "reviewer=nobody", "since=03/09/2025"])
def test_a_filter_that_cannot_be_read_says_so_and_lists_nothing(client, requests, query):
    page = client.get(f"/audit/?{query}")

    assert '_error" role="alert"' in page.text
    assert listed(page) == []


def test_paging_misses_and_repeats_nothing_while_requests_arrive(cast, client, monkeypatch):
    monkeypatch.setattr("console.pages.audit.ROWS_A_PAGE", 2)
    client.force_login(cast.otto)
    made = [str(cast.submit().id) for _ in range(5)]
    seen, query = [], "?agent=analysts"

    while query:
        page = client.get(f"/audit/{query}")
        seen += listed(page)
        cast.submit()
        older = re.search(r'href="(\?[^"]+)">Older', page.text)
        query = older and html.unescape(older[1])

    assert seen == made[::-1]


def events_on(page):
    return [int(number) for number in re.findall(r'data-label="Event">(\d+)<', page.text)]


@pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")
def test_events_are_filtered_by_topic_kind_and_day_and_so_is_their_export(cast, client):
    cast.finished()
    long_ago = datetime(2025, 3, 9, 20, tzinfo=UTC)
    with writing():
        old = record(Entry(kind="team.paused", by=cast.ada, at=long_ago, team=cast.team.id))
    client.force_login(cast.otto)
    runs = Event.objects.filter(kind__startswith="execution.").reverse()
    expected = {
        "kind=runs": [Event.objects.get(kind="answer.given").number, *(e.number for e in runs)],
        "kind=execution.ended": [runs[0].number],
        "since=2025-03-09&until=2025-03-09": [old.number],
        "kind=people&until=2025-12-31": [old.number],
        "kind=runs&until=2025-12-31": [],
        "until=2024-01-01": [],
    }

    for query, numbers in expected.items():
        export = client.get(f"/audit/events/export?format=jsonl&{query}")
        exported = [json.loads(line)["event"]["number"] for line in b"".join(export).splitlines()]
        assert events_on(client.get(f"/audit/events/?{query}")) == exported[::-1] == numbers
    assert client.get("/audit/events/export?kind=nothing").status_code == 400
    assert '_error" role="alert"' in client.get("/audit/events/?kind=nothing").text


def test_a_request_that_no_person_decided_says_why(cast, client):
    cast.finished("print(1)")
    cast.rejected("import subprocess")
    cast.submit("import subprocess")
    submissions.withdraw(cast.submit())
    cast.submit()
    client.force_login(cast.otto)

    cells = re.findall(r'data-label="Decision">(.*?)</td>', client.get("/audit/").text, re.S)

    rejection = Decision.objects.get(approved=False).decided_at
    judged = Request.objects.earliest("submitted_at").verdict.judged_at
    assert [strip_tags(cell).strip() for cell in cells] == [
        "Not decided yet",
        "Ended before a decision",
        "Repeats code that was rejected",
        f"Rejected by rita {rejection:%-d %b %Y, %H:%M}",
        f"Approved by policy {judged:%-d %b %Y, %H:%M}",
    ]


def test_an_edit_hides_nothing_of_what_the_agent_asked(cast, client):
    request = cast.submit("import os\nos.remove('/a.csv')\n")
    decisions.edit_and_approve(request, cast.rita, request.verdict.digest, ["print(1)\n"], "")
    cast.finish(fresh(request))
    cast.finished("print(2)")
    indexing.catch_up()
    client.force_login(cast.otto)

    ids = list(Request.objects.order_by("submitted_at").values_list("id", flat=True))
    rows = csv.DictReader(io.StringIO("".join(request_table.csv_lines([ids]))))

    assert [(row["verdict"], row["findings"], row["approved_by"]) for row in rows] == [
        ("review", "destructive", "rita"),
        ("allow", "", "(the policy)"),
    ]
    assert "Destructive, edited out" in client.get("/audit/").text
    story = client.get(f"/requests/{request.id}/record").text
    assert story.index("a.csv") < story.index("edited the program")


def test_a_released_result_is_found_and_shows_why_it_was_held(cast, client):
    client.force_login(cast.otto)
    cast.finished()
    cast.with_inputs({"north.csv": b"mine"})
    cast.discard(cast.finished("pass", files={"north.csv": b"1"}))
    released = cast.release(cast.finished("pass", files={"north.csv": b"2"}))
    cast.finished("pass", files={"north.csv": b"3"})

    assert listed(client.get("/audit/?outcome=released")) == [str(released.id)]
    page = client.get("/audit/?finding=destructive")
    assert page.text.count('<span class="tag">Destructive</span>') == len(listed(page)) == 3


def test_events_about_a_held_result_are_listed_with_runs(cast, client):
    with writing():
        record(Entry(kind="result.held", team=cast.team.id))
    client.force_login(cast.ada)

    def listed(topic):
        return client.get(f"/audit/events/?kind={topic}").text

    assert "The policy held its changes" in listed("runs")
    assert "The policy held its changes" not in listed("people")
