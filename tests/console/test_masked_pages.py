"""The console shows no value that it masks, unless someone with the right reveals it."""

import base64
import json
import re

import pytest

from approvals.actions import executions, indexing, tokens
from approvals.audit.verify import verify
from approvals.models import Event, SearchProgress, SearchText, Token
from approvals.models.search import SearchFile
from approvals.queries.access import System
from mayrun_verify import NotProven
from mayrun_verify.summary import places_of, summary
from sandbox.jobs import CellResult, Ending, Outcome, Table
from tests.rig.agent import Agent
from tests.rig.cast import FLAGGED, fresh
from tests.rig.evidence import checked
from tests.rig.values import CARD, KEY, OTHER_CARD, SSN, mails, placeholders

pytestmark = pytest.mark.filterwarnings("ignore:StreamingHttpResponse")

ACCOUNT = "50100200300417"
HIDDEN = (CARD, OTHER_CARD, KEY[4:], SSN, ACCOUNT, "person7@")
CODE = f"{FLAGGED}import os\nos.remove('{SSN}.csv')\ntoken = '{KEY}'\n"
TABLE = f"id,card,account_number\n1,{CARD},{ACCOUNT}\n"
PRINTED = TABLE + "\n" + mails(*range(30))


@pytest.fixture
def ran(cast):
    """A value in every place where text can be."""
    words = f"See {CARD}."
    inputs = {f"{SSN}.csv": TABLE.encode(), "notes.txt": mails(*range(30)).encode()}
    cast.with_inputs(inputs, title=words, on_behalf_of=words, writable=[f"{OTHER_CARD}*"])
    cast.rejected(CODE + "1", reason=words)
    request = cast.running(CODE, note=words, requester=words, task=words, explanation=words)
    files = {f"{OTHER_CARD}.csv": TABLE.encode(), "notes.txt": words.encode(), f"{SSN}.csv": None}
    manifest = cast.changed(request.verdict.workspace.manifest, files)
    cell = CellResult(True, True, (Table((("account_number",),), ((ACCOUNT,),)),))
    outcome = Outcome(Ending.FINISHED, 0, PRINTED.encode(), manifest, (words,), cell=cell)
    executions.finish(request.id, outcome)
    return cast.release(fresh(request), note=words)


def text_of(response):
    return b"".join(response).decode(errors="replace")


def crawl(client, paths):
    """Every address that these pages lead to, each as a page and as a fragment."""
    pages, todo = {}, list(paths)
    while todo:
        if (path := todo.pop()) not in pages:
            both = (client.get(path, headers=headers) for headers in ({}, {"HX-Request": "true"}))
            pages[path] = "".join(f"{each.headers}{text_of(each)}" for each in both)
            todo += re.findall(r'(?:href|hx-get)="(/(?:requests|sessions)/[^"#]*)', pages[path])
    return pages


def test_no_page_preview_download_or_export_has_a_value(cast, client, ran):
    client.force_login(cast.ada)
    lists = ["/history/", "/audit/?q=see", "/audit/?q=card", "/audit/events/", "/audit/oversight/"]
    exports = [
        f"/audit/{part}export?format={f}" for part in ("", "events/") for f in ("csv", "jsonl")
    ]
    siem = Agent(cast, tokens.create("siem", cast.team, System.OPERATOR, Token.Role.AUDITOR))

    pages = crawl(client, [*lists, *exports, f"/sessions/{cast.session.id}/notebook"])
    pages["events"] = siem.call("GET", "/events").text

    assert {f"/requests/{ran.id}/{part}" for part in ("output", "workspace/0", "receipt")} < {
        *pages
    }
    assert {
        (path, each) for path, text in pages.items() for each in HIDDEN if each in text
    } == set()
    assert not Event.objects.filter(kind="values.revealed").exists()


def test_pages_use_the_models_placeholders_and_search_finds_those(cast, client, ran):
    client.force_login(cast.otto)
    placeholder = placeholders(ran.answer.output, "bank-account")[0]
    indexing.catch_up()

    def finds(words):
        return str(ran.id) in client.get("/audit/", {"q": words}).text

    assert placeholder in client.get(f"/requests/{ran.id}/").text
    assert (finds(placeholder), finds(ACCOUNT)) == (True, False)
    index = repr(
        list(SearchText.objects.values_list("code", "output", "reasons", "context"))
        + list(SearchFile.objects.values_list("name"))
    )
    assert not any(each in index for each in HIDDEN)
    verify()


def test_a_contact_that_the_model_was_given_is_shown(cast, client):
    request = cast.finished(output=mails(1).encode(), task="Write to person2@example.com")
    client.force_login(cast.otto)

    page = client.get(f"/requests/{request.id}/record").text

    assert all(
        each in page for each in ("person1@", "person2@", "1 mail address reached the model")
    )


def test_whoever_must_decide_reads_the_code_whole_and_nobody_else(cast, client):
    cast.with_inputs({"helper.py": f"import socket\nkey = '{KEY}'\n".encode()})
    request = cast.submit(f"import helper\n{CODE}")

    def reads(user):
        client.force_login(user)
        paths = [f"/requests/{request.id}/{part}" for part in ("", "edit", "workspace/0")]
        return [KEY in client.get(path, headers={"HX-Request": "true"}).text for path in paths]

    assert (reads(cast.rita), reads(cast.otto)) == ([True] * 3, [False] * 3)
    cast.finish(request)
    assert reads(cast.rita) == [False] * 3


def test_revealing_is_a_right_and_an_event(cast, client, ran):
    address = f"/requests/{ran.id}/reveal"
    asked = {"placeholder": placeholders(ran.answer.output, "card")[0]}
    client.force_login(cast.rita)
    assert client.post(address, asked).status_code == 403

    client.force_login(cast.otto)
    assert asked["placeholder"] in client.get(address).text
    assert CARD in client.post(address, asked).text
    assert client.post(address, {"placeholder": "[card:bbbbbbbbb]"}).status_code == 400

    event = Event.objects.get(kind="values.revealed")
    assert (event.content, CARD.encode() in bytes(event.body)) == ({"actor": "otto"}, False)
    assert f"otto revealed {asked['placeholder'][:10]}…]" in client.get("/audit/events/").text
    cast.use_policy("may_reveal = ['reviewer']")
    assert client.post(address, asked).status_code == 403


def test_real_bytes_come_only_by_a_reveal(cast, client, ran):
    client.force_login(cast.otto)
    file, output = (f"/requests/{ran.id}/{part}" for part in ("workspace/0", "output"))

    assert client.get(file).status_code == 403
    assert (text_of(client.post(file)), text_of(client.post(output))) == (TABLE, PRINTED)
    assert Event.objects.filter(kind="values.revealed").count() == 2


def test_a_receipt_says_what_it_leaves_out_and_a_whole_one_is_a_reveal(cast, client, ran):
    client.force_login(cast.otto)
    address = f"/sessions/{cast.session.id}/receipt"

    usual, whole = (b"".join(each) for each in (client.get(address), client.post(address)))

    assert "PARTS LEFT OUT" in "\n".join(summary(checked(usual)))
    assert "PARTS LEFT OUT" not in "\n".join(summary(checked(whole)))
    assert list(places_of(checked(usual), "0" * 64)) == []
    assert json.loads(usual)["outputs"] == {}
    assert base64.b64encode(PRINTED.encode()) in whole
    assert Event.objects.filter(kind="values.revealed").count() == 1


def test_a_part_cannot_be_left_out_after_the_receipt_was_issued(cast, client):
    request = cast.finished(output=CARD.encode())
    client.force_login(cast.otto)
    receipt = json.loads(b"".join(client.get(f"/requests/{request.id}/receipt")))
    given = next(each for each in receipt["events"] if each["event"]["kind"] == "answer.given")

    del given["content"]["answer"], given["salts"]["answer"]

    with pytest.raises(NotProven, match="is missing, and was not erased"):
        checked(receipt)


def test_an_export_says_what_is_masked_and_a_whole_one_is_a_reveal(cast, ran):
    siem = Agent(cast, tokens.create("siem", cast.team, System.OPERATOR, Token.Role.AUDITOR))

    usual, whole = (text_of(siem.call("GET", f"/export{query}")) for query in ("", "?whole=true"))

    masked = [line for line in map(json.loads, usual.splitlines()) if "masked" in line]
    assert masked
    assert all(
        line["content"].keys() - line["salts"].keys() == {*line["masked"]} for line in masked
    )
    assert KEY in whole
    assert Event.objects.filter(kind="values.revealed").count() == 1
    cast.use_policy("may_reveal = []")
    assert siem.call("GET", "/export?whole=true").status_code == 403
    assert siem.call("GET", f"/requests/{ran.id}/receipt?whole=true").status_code == 403


def test_live_output_is_stored_masked(cast):
    request = cast.running()

    executions.show_progress(request.id, "account_number\n", f"{ACCOUNT}\n\nnow 4111 1111 1111 1")

    assert re.fullmatch(r"\[bank-account:\w+\]\n\nnow …", fresh(request).execution.live_output)


def test_a_placeholder_that_the_code_made_up_looks_different(cast, client):
    cast.session = cast.open_session(confidential=["*"])
    request = cast.finished("print(1)", f"{CARD} [card:bcdbcdbcd]".encode())
    client.force_login(cast.rita)

    page = client.get(f"/requests/{request.id}/").text

    boxed = re.findall(r'<span class="placeholder">(\[.*?)</span>', page)
    assert boxed == placeholders(request.held_result.draft["text"])[:1]
    assert "Any other was printed by the code" in page


@pytest.mark.parametrize("is_placeholder", [True, False])
def test_masking_hides_no_change_to_a_file(cast, client, is_placeholder):
    cast.with_inputs({"a.csv": TABLE.encode()})
    placeholder = placeholders(cast.finished("print(1)", CARD.encode()).answer.output)[0]
    written = TABLE.replace(CARD, placeholder if is_placeholder else "4111 1111 1111 1111")
    request = cast.finished("print(2)", files={"a.csv": written.encode()})
    client.force_login(cast.rita)

    page = client.get(f"/requests/{request.id}/").text

    assert "Keeps every value" not in page
    assert ("wrote placeholders into it" in page) == is_placeholder
    assert not any(each in page for each in (CARD, "1111 1111"))


def test_a_file_in_utf_16_needs_a_reveal_too(cast, client):
    cast.with_inputs({"a.csv": TABLE.encode("utf-16")})
    client.force_login(cast.rita)

    assert client.get(f"/requests/{cast.submit().id}/workspace/0").status_code == 403


def test_a_new_pattern_masks_what_was_given_before_it(cast, client):
    request = cast.finished(output=b"EMP-004211\n")
    cast.use_policy("[patterns]\nstaff-id = 'EMP-\\d+'")
    client.force_login(cast.otto)

    pages = crawl(client, [f"/requests/{request.id}/", "/audit/export?format=csv"])

    assert [path for path, text in pages.items() if "EMP-004211" in text] == []


def test_an_index_that_another_scan_made_is_no_damage_and_is_built_again(cast):
    cast.finished(output=CARD.encode())
    indexing.catch_up()
    SearchText.objects.update(output=CARD)

    SearchProgress.objects.update(scanner="an earlier one")

    verify()
    indexing.catch_up()
    assert SearchText.objects.values_list("output", flat=True).get().startswith("[card:")


def test_files_that_the_page_did_not_list_stay_behind(cast, client):
    cast.session = cast.open_session(confidential=["*"])
    request = cast.finished("print(1)", files={f"{n:02}.txt": b"%d" % n for n in range(60)})
    client.force_login(cast.rita)
    page = client.get(f"/requests/{request.id}/").text

    form = dict(re.findall(r'type="hidden" name="(digest|unlisted)" value="(\w+)"', page))
    client.post(f"/requests/{request.id}/release", form)

    assert len(cast.workspace()) == 50
    assert all(name in page for name in cast.workspace())


def test_an_auditor_finds_what_left_in_clear_and_tells_it_from_what_was_masked(cast, client):
    cast.use_policy("[sensitive]\ncard = 'hold'")
    masked = cast.finished("print(1)", SSN.encode())
    released = cast.release(cast.finished("print(2)", f"{CARD}\n{SSN}".encode()))
    client.force_login(cast.otto)

    found = client.get("/audit/?finding=values-in-clear").text
    story = client.get(f"/requests/{released.id}/record").text

    assert (str(released.id) in found, str(masked.id) in found) == (True, False)
    assert re.findall(r"\[([a-z-]+):\w+ given in clear\]", story) == ["card"]


def test_an_export_has_no_table_of_a_confidential_run(cast, client):
    cast.session = cast.open_session(confidential=["*"])
    request = cast.running()
    cell = CellResult(True, True, (Table((("name",),), (("Asha",),)),))
    executions.finish(request.id, Outcome(Ending.FINISHED, 0, b"", None, ("Asha",), cell=cell))
    client.force_login(cast.otto)

    assert "Asha" not in text_of(client.get("/audit/events/export?format=jsonl"))


def test_live_output_masks_a_bare_number_of_an_input_too(cast):
    cast.with_inputs({"a.csv": TABLE.encode()})
    request = cast.running()

    executions.show_progress(request.id, "", f"{ACCOUNT} paid\n")

    assert placeholders(fresh(request).execution.live_output, "bank-account")
