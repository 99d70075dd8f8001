import re

import pytest
from django.utils.html import strip_tags

from approvals.actions import decisions, erasure, groups, sessions, spot_checks, tokens
from approvals.models import SpotCheck, Token
from approvals.queries import precedents
from approvals.queries.access import System
from approvals.queries.masks import Mask
from tests.rig.cast import FLAGGED, key


@pytest.fixture
def shown(cast, client):
    """The precedent on the page of a new request, as text."""

    def shown(code=FLAGGED):
        client.force_login(cast.rita)
        page = client.get(f"/requests/{cast.submit(code, session=cast.open_session()).id}/").text
        panel = re.search(r'<section class="panel precedent.*?</section>', page, re.S)
        return " ".join(strip_tags(panel[0]).split()) if panel else ""

    return shown


def test_a_rejection_comes_before_later_approvals(cast, shown):
    cast.rejected(reason="It names the host.")
    for _ in range(2):
        cast.finished(note="Harmless.", session=cast.open_session())
    cast.rejected(FLAGGED + "1", reason="Other code.")

    panel = shown()

    assert panel.startswith("✕ rita rejected this code It names the host. Sales")
    assert "1 rejected, 2 approved rita approved this code Harmless." in panel
    assert "Other code" not in panel


def test_a_reason_is_masked_as_on_its_own_page(cast, shown):
    reason = "It prints 4111 1111 1111 1111"
    cast.rejected(reason=reason)

    assert Mask(cast.session).words(reason) != reason
    assert Mask(cast.session).words(reason) in shown()


def test_an_erased_request_and_another_teams_set_no_precedent(cast, shown):
    cast.rejected()
    sessions.leave(cast.session)
    erasure.erase(cast.session, None, "Asked for.", cast.ada)
    token = Token.holding(tokens.create("theirs", cast.other_team, System.OPERATOR))
    theirs = cast.submit(session=sessions.open_session(token, key(), "Theirs"))
    decisions.reject(theirs, cast.outsider, theirs.verdict.digest)

    assert shown() == ""


def test_one_click_on_a_group_is_one_ruling(cast, shown):
    read, *others = (cast.submit(session=cast.open_session()) for _ in range(3))
    digests = {each.id: each.verdict.digest for each in others}
    groups.decide_all(read, cast.raj, read.verdict.digest, digests, approved=False)

    panel = shown()

    assert (panel.count("raj rejected"), "and 2 more" in panel) == (1, True)


def test_an_approval_of_an_edit_is_no_approval_of_the_code(cast, shown):
    request = cast.submit()
    decisions.edit_and_approve(request, cast.raj, request.verdict.digest, ["print(1)"])

    panel = shown()

    assert ("raj edited this code" in panel, "approved" in panel) == (True, False)


def test_a_later_discard_is_told(cast, shown):
    cast.with_inputs({"sales.csv": b"1"})
    cast.discard(cast.finished(files={"sales.csv": None}), cast.raj, "It ate the input.")

    assert shown().startswith("✕ raj discarded a result of this code It ate the input.")


def test_a_flagged_spot_check_is_told(cast, shown):
    request = cast.finished("print(1)")
    SpotCheck.objects.get_or_create(request=request)
    spot_checks.answer(request, cast.raj, "Look closer.", is_fine=False)

    panel = shown("print(1)")

    assert panel.startswith("✕ raj flagged this code in a spot check Look closer.")
    assert "1 allowed by policy" in panel


def test_an_old_rejection_is_found_behind_more_approvals_than_are_read(cast, shown, monkeypatch):
    monkeypatch.setattr(precedents, "REQUESTS_READ", 2)
    cast.rejected()
    cast.session = cast.open_session()
    for _ in range(3):
        cast.finished()

    assert "counting the latest 2 and older rejections: 1 rejected, 2 approved" in shown()
