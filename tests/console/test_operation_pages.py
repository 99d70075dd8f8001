"""How pages show a file operation."""

from approvals.actions import erasure, indexing, sessions
from tests.rig.cast import fresh
from tests.rig.file_operations import operate
from tests.rig.values import CARD, KEY


def pages_of(request):
    return [f"/requests/{request.id}/", f"/requests/{request.id}/record"]


def test_an_edit_is_shown_in_words_and_as_text(cast, client):
    cast.with_inputs({"<b>.txt": b"old words"})
    held = operate(cast, "edit", "<b>.txt", "old", f"<i>new {KEY}")
    client.force_login(cast.otto)

    for page in [*pages_of(held), f"/sessions/{cast.session.id}/", "/"]:
        shown = client.get(page).text
        assert "Edit &lt;b&gt;.txt" in shown
        assert not any(each in shown for each in ("<b>.txt", "<i>new", KEY, "The code ran"))
    shown = client.get(pages_of(held)[1]).text
    assert all(each in shown for each in ("Old text", "&lt;i&gt;new", "no code of the agent"))


def test_a_look_takes_one_line_of_the_timeline_with_its_name_masked(cast, client):
    cast.with_inputs({f"{CARD}.txt": b"rare words"})
    operate(cast, "read", f"{CARD}.txt")
    client.force_login(cast.rita)

    shown = client.get(f"/sessions/{cast.session.id}/").text

    assert ("Read [card:" in shown, CARD in shown, "rare words" in shown) == (True, False, False)


def test_only_those_that_needed_a_person_are_among_the_recent_requests(cast, client):
    cast.with_inputs({"a.txt": b"a"})
    read = operate(cast, "read", "a.txt")
    released = cast.release(operate(cast, "delete", "a.txt"))
    client.force_login(cast.rita)

    shown = client.get("/history/").text

    assert (str(read.id) in shown, str(released.id) in shown) == (False, True)


def test_an_auditor_finds_what_was_read_and_oversight_counts_only_code(cast, client):
    cast.with_inputs({"a.txt": b"rare words"})
    read = operate(cast, "read", "a.txt")
    cast.finished("print(1)")
    indexing.catch_up(10)
    client.force_login(cast.otto)

    assert str(read.id) in client.get("/audit/?q=rare").text
    assert client.get("/audit/oversight/").context["report"].total == 1


def test_code_is_compared_with_the_last_code(cast, client):
    cast.rejected(reason="Not so.")
    operate(cast, "list", "")
    client.force_login(cast.rita)

    shown = client.get(f"/requests/{cast.submit('import socket').id}/").text

    assert "rejected the attempt before this one" in shown


def test_its_pages_open_after_erasure(cast, client):
    written = operate(cast, "write", "private-name.txt", "x")
    sessions.leave(cast.session)
    erasure.erase(fresh(cast.session), None, "Asked to.", cast.ada)
    client.force_login(cast.otto)

    for page in [*pages_of(written), f"/sessions/{cast.session.id}/"]:
        answer = client.get(page)
        assert (answer.status_code, "private-name" in answer.text) == (200, False)
