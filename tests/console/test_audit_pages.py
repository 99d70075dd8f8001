import html
import re
from datetime import UTC, datetime

import pytest

from approvals.actions import decisions
from approvals.models import Request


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
    assert "10 Mar 2025, 01:30:00" in page.text


@pytest.mark.parametrize("query", ["since=yesterday", "reviewer=nobody", "since=03/09/2025"])
def test_a_filter_that_cannot_be_read_says_so_and_lists_nothing(client, requests, query):
    page = client.get(f"/audit/?{query}")

    assert 'class="notice bad"' in page.text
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
