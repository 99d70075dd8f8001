"""A question and its reply, through the pages and the API."""

import re

import pytest

from approvals.actions import erasure, indexing, sessions, tokens
from approvals.queries.access import System
from console.pages.request_view import RequestView
from tests.rig.agent import Agent
from tests.rig.cast import fresh


@pytest.fixture
def ask(cast, client):
    client.force_login(cast.rita)

    def ask(text, **context):
        request = cast.submit(**context)
        form = {"digest": request.verdict.digest, "reason": text}
        assert client.post(f"/requests/{request.id}/ask", form).status_code == 200
        return request

    return ask


@pytest.fixture
def exchange_on(client):
    def exchange_on(request):
        page = client.get(f"/requests/{request.id}/").text
        found = re.search(r'<section class="panel exchange".*?</section>', page, re.DOTALL)
        return found[0] if found else ""

    return exchange_on


def test_both_pages_show_the_exchange_as_masked_text(cast, ask, exchange_on):
    first = ask("Why <b>this</b>?")
    assert "No reply yet" in exchange_on(first)

    second = cast.submit(explanation="<i>For</i> card 4111 1111 1111 1111.")

    for request, other in ((first, second), (second, first)):
        shown = exchange_on(request)
        assert "Why &lt;b&gt;this&lt;/b&gt;?" in shown
        assert re.search(r"Untrusted.*&lt;i&gt;For&lt;/i&gt; card \[", shown, re.DOTALL)
        assert "4111 1111" not in shown
        assert f'href="/requests/{other.id}/"' in shown


def test_rounds_add_up_until_a_person_decides(cast, ask, exchange_on):
    first = ask("First?")
    ask("Second?", explanation="One.")
    ask("Third?")
    last = cast.finished(explanation="Three.")

    said = re.findall(r"<dd[^>]*>(.*?)</dd>|(</details>)", exchange_on(last))

    assert ["".join(each) for each in said] == [
        *("First?", "One.", "</details>", "Second?", "Sent code with no reply.", "Third?", "Three.")
    ]
    assert "Second?" not in exchange_on(first)
    assert exchange_on(cast.submit()) == ""


def test_the_exchange_outlasts_requests_that_no_person_sees(cast, ask, exchange_on):
    first = ask("Which rows?")
    look = cast.finished("print(1)", explanation="I will look first.")
    between = cast.finished("print(2)")
    again = cast.submit()

    assert [bool(exchange_on(each)) for each in (look, between, again)] == [True, False, True]
    assert f"/requests/{again.id}/" in exchange_on(first)


def test_an_open_page_is_drawn_again_for_a_reply_and_for_the_next_request(cast, ask):
    request = ask("Why?")

    def version():
        return RequestView(fresh(request), cast.rita).versions["exchange"]

    versions = [version()]
    Agent(cast).call("POST", f"/requests/{request.id}/reply", {"text": "Because."})
    versions.append(version())
    cast.submit()

    assert len({*versions, version()}) == 3


def test_an_erased_exchange_is_gone_from_the_request_that_followed(cast, ask, exchange_on):
    first = ask("Why?")
    second = cast.submit(explanation="Because.")
    sessions.leave(cast.session)

    erasure.erase(cast.session, first, "They asked.", cast.ada)

    assert exchange_on(second) == ""


def test_only_the_agent_that_was_asked_can_reply(cast, ask):
    request = ask("Why?")
    stranger = Agent(cast, tokens.create("others", cast.team, System.OPERATOR))

    def reply(agent, text, to=request):
        answer = agent.call("POST", f"/requests/{to.id}/reply", {"text": text}).json()
        return answer.get("error") or answer["status"]

    assert reply(stranger, "Because.") == "not_found"
    assert reply(Agent(cast), " ") == "invalid"
    assert reply(Agent(cast), "x" * 20_001) == "too_large"
    assert reply(Agent(cast), "Because.") == "asked"
    assert reply(Agent(cast), "Because.", to=cast.submit()) == "conflict"


def test_an_auditor_finds_the_question_and_reads_the_exchange(cast, client, ask):
    request = ask("Why a socket?")
    other = cast.finished(explanation="To name the host.")
    indexing.catch_up()
    client.force_login(cast.otto)

    found = client.get("/audit/?outcome=asked&reviewer=rita").text

    assert str(request.id) in found
    assert str(other.id) not in found
    for path in (f"/requests/{request.id}/record", f"/sessions/{cast.session.id}/"):
        page = client.get(path).text
        assert "Why a socket?" in page
        assert "To name the host." in page
