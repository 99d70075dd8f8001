"""A reviewer asks in place of deciding, and the agent replies."""

import csv
from datetime import timedelta

import pytest
from django.utils import timezone

from approvals import limits
from approvals.actions import decisions, erasure, groups, indexing, questions, sessions
from approvals.audit.request_table import csv_lines
from approvals.errors import Conflict, Forbidden, Invalid, SessionEnded, TooLarge
from approvals.models import Decision, Event, Question, Request
from approvals.policy.rules import PRESETS, parse_policy
from approvals.queries.answers import message_for
from approvals.queries.oversight import Report
from approvals.queries.replay import replay
from mayrun_verify.summary import summary
from tests.rig.cast import FLAGGED, fresh
from tests.rig.evidence import checked, receipt_of


def asked(cast, text="Why a socket?", code=FLAGGED, **context):
    request = cast.submit(code, **context)
    questions.ask(request, cast.rita, request.verdict.digest, text)
    return request


def reply_to(request):
    return Question.objects.get(request=request).reply


def replies_recorded():
    return Event.objects.filter(kind="request.replied").count()


def test_the_model_is_asked_by_nobody_in_particular_and_with_values_masked(cast):
    request = asked(cast, "Is 4111 1111 1111 1111 a {real} card?")

    told = message_for(fresh(request))

    assert (fresh(request).status, fresh(request).is_open) == ("asked", False)
    assert "a {real} card?" in told
    assert "not a rejection" in told
    assert "rita" not in told
    assert "4111" not in told


def test_the_same_code_comes_back_for_review_and_can_run(cast):
    asked(cast)

    again = cast.submit()

    assert again.status == "pending"
    assert cast.finish(again).status == "finished"


def test_questions_neither_add_to_the_failures_in_a_row_nor_clear_them(cast, settings):
    settings.MAYRUN_MAX_FAILURES = 2
    cast.rejected("import subprocess")
    for _ in range(3):
        asked(cast)
    assert not fresh(cast.session).ended_at

    cast.rejected()

    assert "2 failed or rejected rounds" in fresh(cast.session).end_reason


@pytest.mark.parametrize(
    ("change", "refusal", "words"),
    [
        ({"text": " \r\n"}, Invalid, "Type your question in the Reason box"),
        ({"text": "?" * (limits.REASON_LENGTH + 1)}, TooLarge, "The limit is 4,000"),
        ({"digest": "0" * 64}, Conflict, "not the code that your page showed"),
        ({"who": "otto"}, Forbidden, None),
        ({"who": "outsider"}, Forbidden, None),
        ({"is_late": True}, Conflict, "expired"),
    ],
)
def test_a_refused_question_leaves_the_request_waiting(cast, change, refusal, words):
    request = cast.submit()
    call = {"who": "rita", "digest": request.verdict.digest, "text": "Why?"} | change
    if "is_late" in call:
        Request.objects.update(deadline=timezone.now())

    with pytest.raises(refusal, match=words):
        questions.ask(request, getattr(cast, call["who"]), call["digest"], call["text"])

    assert (fresh(request).status, Question.objects.count()) == ("pending", 0)


def test_of_a_question_and_a_decision_only_the_first_counts(cast):
    request = asked(cast)
    with pytest.raises(Conflict, match="rita has asked"):
        decisions.approve(request, cast.raj, request.verdict.digest)

    request = cast.approved()
    with pytest.raises(Conflict, match="rita already approved"):
        questions.ask(request, cast.raj, request.verdict.digest, "Why?")


def test_the_words_of_the_next_request_are_the_reply_once(cast):
    request = asked(cast, explanation="Before the question.")
    cast.submit(session=cast.open_session(), explanation="In another session.")

    cast.finished(explanation="To name the host.")
    cast.submit(explanation="Something else.")

    assert (reply_to(request), replies_recorded()) == ("To name the host.", 1)


def test_words_sent_before_the_question_or_after_the_next_request_are_no_reply(cast):
    request = cast.submit()
    cast.submit("import subprocess", explanation="Sent before the question.")
    questions.ask(request, cast.rita, request.verdict.digest, "Why?")

    cast.submit()
    cast.submit(explanation="Two requests later.")

    assert (reply_to(request), replies_recorded()) == ("", 0)


def test_a_reply_in_words_is_safe_to_repeat_and_is_never_replaced(cast):
    request = asked(cast)

    questions.reply(request, "To name the host.")
    questions.reply(request, "To name the host.\n")
    with pytest.raises(Conflict, match="already has a reply"):
        questions.reply(request, "On second thoughts.")
    cast.submit(explanation="Here it is again.")

    assert (reply_to(request), replies_recorded()) == ("To name the host.", 1)


def test_an_erased_question_takes_no_reply(cast):
    request = asked(cast)
    sessions.leave(cast.session)
    erasure.erase(cast.session, request, "They asked.", cast.ada)

    with pytest.raises(SessionEnded):
        questions.reply(request, "Late words.")


def test_a_receipt_tells_the_exchange(cast):
    asked(cast)
    cast.finished(explanation="To name the host.")

    told = "\n".join(summary(checked(receipt_of(cast.session))))

    assert "rita asked the agent a question, and nothing ran\n      question: Why a socket?" in told
    assert "analysts replied\n      reply: To name the host." in told


def test_the_table_of_requests_has_columns_for_the_exchange(cast):
    request = asked(cast)
    questions.reply(request, "To name the host.")

    (row,) = csv.DictReader("".join(csv_lines([[request.id]])).lstrip("\ufeff").splitlines())

    assert [row[name] for name in ("status", "asked_by", "question", "reply", "reasons")] == [
        *("asked", "rita", "Why a socket?", "To name the host.", "")
    ]


def test_replay_warns_of_questioned_code_until_a_person_approves_it(cast):
    def objections():
        found = replay(cast.team, parse_policy(PRESETS["allow-all"]))
        return [(each.who, each.did, each.reason) for each in found.objections]

    asked(cast)
    cast.finished("import subprocess")
    assert objections() == [("rita", "asked about it", "Why a socket?")]

    cast.approved()
    assert objections() == []


def test_oversight_counts_questions_and_does_not_expect_the_same_code_to_be_read_twice(cast):
    long = FLAGGED + "x = 1\n" * 200
    asked(cast, code=long)
    cast.finished(long)
    cast.finished(long + "y = 2\n")
    other = cast.submit()
    questions.ask(other, cast.raj, other.verdict.digest, "Why?")
    now = timezone.now()
    for number, decision in enumerate(Decision.objects.all(), 1):
        Decision.objects.filter(id=decision.id).update(
            decided_at=now + timedelta(seconds=5 * number)
        )
    indexing.catch_up()

    report = Report([cast.team.id], now - timedelta(hours=1), now)

    counts = [(r.name, r.decisions, r.questions, r.too_fast) for r in report.reviewers]
    assert (report.asked, counts) == (2, [("rita", 2, 1, 1), ("raj", 0, 1, 0)])


def test_oversight_takes_a_group_as_read_once(cast):
    read, other = cast.submit(), cast.submit(session=cast.open_session())
    shown = {other.id: other.verdict.digest}
    groups.decide_all(read, cast.rita, read.verdict.digest, shown, approved=True)
    now = timezone.now()
    Decision.objects.update(decided_at=now + timedelta(seconds=30))

    (rita,) = Report([cast.team.id], now - timedelta(hours=1), now).reviewers

    assert (rita.decisions, rita.too_fast) == (2, 0)
