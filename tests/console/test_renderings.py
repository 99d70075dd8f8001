import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from approvals import apart
from approvals.actions import erasure, sessions
from approvals.apart import threads
from console.pages import renderings
from console.pages.queue import LONG_CODE
from console.pages.renderings import ENTRY_BYTES, Renderings
from console.visible import visible
from tests.rig.values import KEY

LONG = f"import socket\nkey = '{KEY}'\n" + "total = 1\n" * 1_500


@pytest.fixture
def calls(monkeypatch):
    """The name of each function that a page has sent to a worker."""
    made, call = [], apart.call

    def noted(team_id, function, *arguments, size):
        made.append(function.__name__)
        return call(team_id, function, *arguments, size=size)

    monkeypatch.setattr(apart, "call", noted)
    return made


def page_of(request, person, client):
    client.force_login(person)
    return client.get(f"/requests/{request.id}/").text


def test_a_revision_is_rendered_once_for_those_who_decide_and_once_for_the_rest(
    cast, client, calls
):
    request = cast.submit(LONG)
    calls.clear()

    pages = [page_of(request, each, client) for each in (cast.rita, cast.otto, cast.raj, cast.otto)]

    assert calls == ["coloured", "pieces", "coloured"]
    assert [KEY in page for page in pages] == [True, False, True, False]


def test_code_that_was_rendered_for_a_decision_is_masked_after_it(cast, client):
    request = cast.submit(LONG)
    assert KEY in page_of(request, cast.rita, client)

    sessions.leave(cast.session)

    assert KEY not in page_of(request, cast.rita, client)


def test_rendered_code_is_not_shown_once_it_is_erased(cast, client):
    request = cast.rejected("import socket\nsecret_plan = 1")
    assert "secret_plan" in page_of(request, cast.ada, client)
    sessions.leave(cast.session)

    erasure.erase(cast.session, None, "Asked for.", cast.ada)

    assert "secret_plan" not in page_of(request, cast.ada, client)


@pytest.mark.parametrize(("refusal", "is_tried_again"), [(apart.Busy, True), (apart.Failed, False)])
def test_with_no_worker_the_code_is_whole_and_plain(
    cast, client, monkeypatch, refusal, is_tried_again
):
    def refuse(*arguments, size):
        raise refusal("No.")

    request = cast.submit(f"import socket\nlast = '{refusal.__name__}'")
    with monkeypatch.context() as patch:
        patch.setattr(apart, "call", refuse)
        page = page_of(request, cast.rita, client)

    assert re.findall(r'data-n="\d"><code>(.*?)</code>', page) == [
        "import socket",
        f"last = &#x27;{refusal.__name__}&#x27;",
    ]
    assert ('class="keyword"' in page_of(request, cast.rita, client)) == is_tried_again


def test_loads_at_once_share_one_call_and_too_many_are_refused(monkeypatch):
    kept, waiting, go, made = Renderings(), threading.Semaphore(0), threading.Event(), []

    def slowly(team_id, function, text, size):
        made.append(text)
        waiting.release()
        go.wait(30)
        return function(text)

    def load():
        with threads.replaceable(waiting.release):
            return kept.of(1, visible, "code", size=4)

    monkeypatch.setattr(apart, "call", slowly)
    monkeypatch.setattr(renderings, "WAITING", 3)
    with ThreadPoolExecutor(3) as pool:
        loads = [pool.submit(load) for _ in range(3)]
        assert all(waiting.acquire(timeout=30) for _ in loads)
        with pytest.raises(apart.Busy):
            load()
        go.set()

    assert ([each.result() for each in loads], made) == (["code"] * 3, ["code"])


def test_what_was_used_longest_ago_makes_room(calls):
    kept = Renderings(room=2 * (1_100 + ENTRY_BYTES))

    def is_made(letter):
        calls.clear()
        assert kept.of(1, visible, letter * 1_000, size=1_000) == letter * 1_000
        return bool(calls)

    assert list(map(is_made, "abacab")) == [True, True, False, True, False, True]


@pytest.mark.parametrize(("length", "steps_aside"), [(10, False), (LONG_CODE, True)])
def test_a_page_of_long_code_leaves_its_thread_to_others(cast, client, length, steps_aside):
    request, replaced = cast.submit("import socket\n#" + "-" * length), []
    page_of(request, cast.rita, client)

    with threads.replaceable(lambda: replaced.append(True)):
        assert "Approve" in page_of(request, cast.rita, client)

    assert bool(replaced) == steps_aside
