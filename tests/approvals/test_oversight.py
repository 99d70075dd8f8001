from datetime import timedelta

from django.utils import timezone

from approvals.actions import deadlines, indexing
from approvals.models import Decision, Request, Verdict
from approvals.queries.oversight import Report
from tests.rig.cast import FLAGGED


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
