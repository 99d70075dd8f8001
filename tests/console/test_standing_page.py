from approvals.actions import sessions
from approvals.models import StandingApproval
from tests.approvals.test_standing import HOME, stand
from tests.rig.cast import fresh

CARD = "4111 1111 1111 1111"


def press(client, request, **form):
    return client.post(
        f"/requests/{request.id}/standing", {"digest": request.verdict.digest} | form
    )


def test_the_button_approves_now_and_later_and_the_pages_name_what_did(cast, client):
    client.force_login(cast.rita)
    request = cast.submit(HOME)
    page = client.get(f"/requests/{request.id}/").text
    assert page.index(">Approve<") < page.index(">Approve for this session<")

    press(client, request, scope="session", days="7")
    cast.finish(fresh(request))
    later, given = cast.submit(HOME), StandingApproval.objects.get()

    assert given.session == cast.session
    assert f"standing approval {given.id}</a>" in client.get(f"/requests/{later.id}/").text
    assert (
        f"Standing approval {given.id} covered" in client.get(f"/requests/{later.id}/record").text
    )


def test_days_that_are_no_number_approve_nothing(cast, client):
    client.force_login(cast.rita)
    request = cast.submit(HOME)

    answer = press(client, request, scope="code", days="a week")

    assert "for how many days" in answer.text
    assert fresh(request).status == "pending"


def test_code_that_cannot_stand_has_no_such_button(cast, client):
    client.force_login(cast.rita)

    page = client.get(f"/requests/{cast.submit('eval(input())').id}/").text

    assert ">Approve<" in page
    assert "Approve for this session<" not in page.partition("<dialog")[0]


def test_the_list_shows_what_each_covers_masked_and_revokes_it(cast, client):
    given = stand(cast, f"import os\nos.getenv('<b>{CARD}')")
    client.force_login(cast.raj)

    page = client.get("/standing/").text
    assert "&lt;b&gt;[" in page
    assert CARD not in page

    page = client.post(f"/standing/{given.id}/revoke", follow=True).text
    assert "It was revoked by raj" in page
    assert ">Revoke<" not in page


def test_the_list_is_for_the_team_and_only_reviewers_get_its_buttons(cast, client):
    stand(cast)

    client.force_login(cast.outsider)
    assert "analysts" not in client.get("/standing/").text
    client.force_login(cast.otto)
    page = client.get("/standing/").text
    assert "analysts" in page
    assert ">Revoke<" not in page


def test_one_for_a_session_ends_with_it(cast, client):
    stand(cast)
    sessions.leave(cast.session)
    client.force_login(cast.rita)

    assert "It ended with its session" in client.get("/standing/").text
