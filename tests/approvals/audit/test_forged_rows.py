"""Rows that were changed or added behind the record's back."""

import uuid

import pytest
from django.db import transaction
from django.db.models import F

from approvals.actions import (
    decisions,
    erasure,
    indexing,
    profiles,
    rehearsals,
    sessions,
    submissions,
)
from approvals.audit.checks import Damage
from approvals.audit.verify import verify
from approvals.models import (
    Decision,
    Execution,
    ProfileVersion,
    Rehearsal,
    Request,
    Revision,
    SearchEntry,
    SearchProgress,
    SpotCheck,
    Team,
    Token,
    Verdict,
)
from approvals.queries.access import System
from approvals.search import text_index
from approvals.search.documents import TEXT_COLUMNS
from sandbox.profiles import Profile
from tests.rig.cast import FLAGGED


def unnoticed(forgeries):
    """The names of those that verify passes. Each is undone before the next."""
    verify()
    passed = []
    for name, forge in forgeries.items():
        with transaction.atomic():
            assert forge(), f"{name} changed nothing"
            try:
                verify()
                passed.append(name)
            except Damage:
                pass
            transaction.set_rollback(True)
    return passed


def setting(rows, **values):
    return lambda: rows.update(**values)


@pytest.mark.parametrize("is_erased", [False, True])
def test_no_row_can_be_pointed_at_another_verdict(cast, is_erased):
    # The same code on the same files, so every digest is the same.
    other = cast.submit()
    submissions.withdraw(other)
    request = cast.submit()
    cast.rehearsed(request)
    cast.finish(request)
    edited = cast.submit()
    unedited = edited.verdict
    cast.rehearsed(edited)
    decisions.edit_and_approve(edited, cast.rita, edited.verdict.digest, ["print(2)"])
    cast.finish(edited)
    sessions.leave(cast.session)
    if is_erased:
        erasure.erase(cast.session, None, "Asked.", cast.ada)
    forgeries = {
        model.__name__: setting(model.objects.filter(request=request), verdict=other.verdict)
        for model in (Decision, Execution, Rehearsal)
    }
    forgeries |= {
        "unedited run": setting(Execution.objects.filter(request=edited), verdict=unedited),
        "edit rehearsed": setting(Rehearsal.objects.filter(request=edited), verdict=edited.verdict),
    }

    assert unnoticed(forgeries) == []


def test_a_row_that_belongs_to_nothing_is_damage(cast):
    request = cast.submit()
    approval = {"verdict": request.verdict, "digest": request.verdict.digest, "approved": True}

    def adding(**links):
        return lambda: Decision.objects.create(**approval, **links)

    forgeries = {
        "no request": adding(request_id=uuid.uuid4(), reviewer=cast.raj),
        "no reviewer": adding(request=request, reviewer_id=10**6),
    }

    assert unnoticed(forgeries) == []


def test_nothing_can_be_shown_of_a_step_that_has_not_happened(cast):
    cast.use_policy("spot_check_percent = 100")
    ran = cast.finished("print(1)").execution
    cast.queued(session=cast.open_session())
    waiting = cast.submit(FLAGGED)
    rehearsals.rehearse(waiting, cast.rita, waiting.verdict.digest)
    checks, queued = SpotCheck.objects.all(), Execution.objects.filter(started_at=None)
    forgeries = {
        "checked by": setting(checks, reviewer=cast.raj),
        "found fine": setting(checks, is_fine=True),
        "check's note": setting(checks, reason="Fine."),
        "output": setting(queued, output_sha256=ran.output_sha256),
        "live output": setting(queued, live_output="Forged"),
        "exit status": setting(queued, exit_code=0),
        "notices": setting(queued, notices=["Forged"]),
        "files": setting(queued, workspace=ran.workspace),
        "stopped": setting(queued, stopped_by="raj"),
        "rehearsal's end": setting(Rehearsal.objects.all(), status="finished"),
        "rehearsal's output": setting(Rehearsal.objects.all(), output_sha256=ran.output_sha256),
        "closed": setting(Request.objects.all(), close_reason="Forged"),
        "code's hash": setting(Revision.objects.all(), sha256="0" * 64),
    }

    assert unnoticed(forgeries) == []


def test_names_owners_and_profiles_are_the_recorded_ones(cast):
    profiles.define(Profile(name="spare"), System.OPERATOR)
    profiles.define(Profile(name="spare", rehearsal=False), System.OPERATOR)
    spare = ProfileVersion.objects.filter(name="spare")
    forgeries = {
        "token's owner": setting(Token.objects.all(), owner=cast.raj),
        "token's team": setting(Token.objects.all(), team=cast.other_team),
        "team's name": setting(Team.objects.filter(name="other"), name="another"),
        "definition": setting(spare, definition={}),
        "profile's name": setting(spare, name="other"),
        "profile removed": spare.filter(is_current=False).delete,
        "profile added": lambda: ProfileVersion.objects.create(name="new", definition={}),
        "old profile in force": lambda: (
            spare.update(is_current=False)
            and spare.filter(id=spare.earliest("id").id).update(is_current=True)
        ),
    }

    assert not Verdict.objects.exists()
    assert unnoticed(forgeries) == []


def test_a_request_cannot_be_moved_in_the_search_index(cast):
    cast.finished()
    indexing.catch_up()
    texts = SearchEntry.objects.values_list(*(f"text__{name}" for name in TEXT_COLUMNS)).get()

    def move():
        text_index.replace({0: dict(zip(TEXT_COLUMNS, texts, strict=True))})
        return SearchEntry.objects.update(number=0)

    forgeries = {
        "number": move,
        "progress": setting(SearchProgress.objects.all(), indexed=F("indexed") + 1000),
    }

    assert unnoticed(forgeries) == []
