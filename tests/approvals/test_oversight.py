import csv
from datetime import timedelta

from django.utils import timezone

from approvals.actions import deadlines, indexing, tokens
from approvals.models import (
    Decision,
    Event,
    HeldResult,
    ReleaseDecision,
    Request,
    Token,
    User,
    Verdict,
)
from approvals.queries.access import System
from approvals.queries.oversight import Report
from tests.rig.cast import FLAGGED
from tests.rig.downloads import downloaded
from tests.rig.file_operations import operate


def test_the_report_counts_what_happened_and_who_could_not_have_read(cast, client):
    start = timezone.now() - timedelta(hours=1)

    def decided(request, shown, answered):
        Verdict.objects.filter(id=request.verdict_id).update(
            judged_at=start + timedelta(seconds=shown)
        )
        Decision.objects.filter(request=request).update(
            decided_at=start + timedelta(seconds=answered)
        )

    decided(cast.finished(), shown=0, answered=30)
    # It had waited a long time, but she had only a second since the one before.
    decided(cast.finished(), shown=0, answered=31)
    decided(cast.finished(FLAGGED + "x = 1\n" * 200), shown=100, answered=120)
    decided(cast.rejected("import subprocess"), shown=200, answered=600)
    cast.finished("print(1)")
    Request.objects.filter(id=cast.submit().id).update(deadline=start)
    deadlines.enforce()
    indexing.catch_up()

    report = Report([cast.team.id], start, timezone.now())

    (rita,) = report.reviewers
    assert (report.total, report.verdicts["allow"], report.expired) == (6, 1, 1)
    assert report.median_wait == 30.5
    assert [count for _, count in report.wait_counts] == [0, 3, 0, 1, 0]
    assert report.findings == [("network", 4), ("process", 1)]
    assert (rita.decisions, rita.approved, rita.too_fast) == (4, 3, 2)
    assert Report([cast.team.id], start - timedelta(days=1), start).total == 0

    client.force_login(cast.otto)
    for query in ("", "?since=0001-01-01&until=9999-12-31"):
        assert "2 of 4" in client.get(f"/audit/oversight/{query}").text
    assert "before the first day" in client.get("/audit/oversight/?until=2001-01-01").text


def test_releases_and_file_operations_are_counted_and_exported(cast, client):
    start = timezone.now() - timedelta(hours=1)

    def held():
        cast.with_inputs({"north.csv": b"mine"}, work_dir=True)
        return cast.finished("print(1)", files={"north.csv": b"slip"})

    def ruled(request, shown, answered):
        HeldResult.objects.filter(request=request).update(held_at=start + timedelta(seconds=shown))
        ReleaseDecision.objects.filter(request=request).update(
            decided_at=start + timedelta(seconds=answered)
        )

    operate(cast, "write", "new.txt", "text")
    ruled(cast.release(held()), shown=0, answered=30)
    # She had only a second since the one before.
    ruled(cast.release(held()), shown=0, answered=31)
    ruled(cast.discard(held()), shown=100, answered=160)
    Request.objects.filter(id=held().id).update(deadline=start)
    deadlines.enforce()
    held()
    # No name is allowed to start so, but the export must not rely on that.
    User.objects.filter(id=cast.rita.id).update(name="=rita")
    secret = tokens.create("siem", cast.team, System.OPERATOR, Token.Role.AUDITOR)
    client.force_login(cast.otto)

    text = downloaded(client.get("/audit/oversight/export"))

    figures = {tuple(row[:3]): row[3] for row in csv.reader(text.decode().splitlines())}

    def section(*wanted):
        return {key[2]: value for key, value in figures.items() if key[:2] == wanted}

    assert list(section("Held results", "").values()) == ["5", "2", "1", "1", "1"]
    assert section("Requests", "")["All"] == "5"
    assert section("File operations", "")["Approved by policy"] == "1"
    assert section("Reviewer", "'=rita").items() >= {
        ("Released", "2"),
        ("Discarded", "1"),
        ("Median seconds on a result", "31.0"),
        ("Results decided too fast to read", "1"),
    }
    assert Event.objects.last().fields["data"]["rows"] == "oversight"
    by_token = client.get("/api/v1/oversight", headers={"Authorization": f"Bearer {secret}"})
    assert downloaded(by_token) == text
    page = client.get("/audit/oversight/").text
    assert all(each in page for each in ("1 of 3", "5 in all", "1 besides the requests"))
    assert client.get("/audit/oversight/export?since=soon").status_code == 400
