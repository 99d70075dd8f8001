import csv
import hashlib
import io
import json
import re
from urllib.parse import urlencode

import pytest
from asgiref.sync import async_to_sync
from django.test import Client

from approvals.actions import tokens, uploads
from approvals.models import Event, Token
from approvals.queries.access import System
from tests.rig.cast import FLAGGED

CUSTOMER = "0b54c1de-7c1e-4d0e-9f6a-3c2f7f0a5e11"
INPUT = hashlib.sha256(b"payments").hexdigest()


@pytest.fixture
def requests(cast, client):
    client.force_login(cast.otto)
    with_file = cast.open_session("=Zahlungen, 支払い")
    uploads.set_inputs(with_file, cast.files({"2025/Ma\u0308rz data.csv": b"payments"}))
    long_output = b"head-word " + b"." * 70_000 + b" middle-word " + b"." * 70_000 + b" tail-word"
    return {
        "read": cast.finished(FLAGGED + "df.groupby('<b>')", long_output, session=with_file),
        "wrote": cast.finished("x = 'a\"b' # 100% " + CUSTOMER, files={"a.csv": b"2"}),
        "rejected": cast.rejected("import subprocess", reason="\t-1+1 危険です, Überall"),
    }


def found(client, requests, **query):
    page = client.get("/audit/", query)
    assert page.status_code == 200
    listed = re.findall(r'href="/requests/([-\w]+)/record"', page.text)
    return {name for name, request in requests.items() if str(request.id) in listed}


def body_of(response):
    async def read():
        return b"".join([chunk async for chunk in response.streaming_content])

    return async_to_sync(read)().decode()


def test_one_box_searches_code_output_reasons_file_names_and_digests(client, requests):
    expected = {
        "GROUPBY(": {"read"},
        "head-word tail-word": {"read"},
        "middle-word": {"read"},
        "überall": {"rejected"},
        "危険": {"rejected"},
        "märz": {"read"},
        "import": {"read", "rejected"},
        "import df": {"read"},
        '"import df"': set(),
        requests["wrote"].verdict.digest[:12]: {"wrote"},
        INPUT: {"read"},
        str(requests["rejected"].id): {"rejected"},
        'a"b': {"wrote"},
        CUSTOMER: {"wrote"},
        "%": {"wrote"},
        "_": set(),
    }

    assert {q: found(client, requests, q=q) for q in expected} == expected


def test_a_short_word_is_not_looked_for_in_digests_or_hashes(client, requests):
    digest = requests["wrote"].verdict.digest

    assert found(client, requests, q=digest[:7]) == found(client, requests, q=INPUT[:7]) == set()
    assert found(client, requests, q=digest[20:28].upper()) == {"wrote"}
    for query in ({"q": INPUT[:8]}, {"file": INPUT}):
        assert f"data.csv <mark>{INPUT[:8]}" in client.get("/audit/", query).text


def test_nothing_typed_is_the_databases_syntax_or_markup(client, requests):
    for q in ['"""', "socket or pdb", "s*ss", "code:import", "NEAR(a", "'; --", "\0", "^df"]:
        assert found(client, requests, q=q) == set()
        assert found(client, requests, file=q) == set()

    assert "<mark>&lt;b&gt;</mark>" in client.get("/audit/", {"q": "<b>"}).text


def test_which_runs_had_this_file(client, requests):
    expected = {
        "März data.csv": {"read"},
        "2025/märz data.csv": {"read"},
        INPUT: {"read"},
        f"sha256:{INPUT[:12].upper()}": {"read"},
        "a.csv": {"wrote", "rejected"},
        "data.csv": set(),
    }

    assert {name: found(client, requests, file=name) for name in expected} == expected
    assert found(client, requests, file="a.csv", outcome="ran") == {"wrote"}
    assert found(client, requests, q="import", finding="process") == {"rejected"}


def test_a_search_exports_as_a_spreadsheet_with_no_formula(client, requests):
    text = body_of(client.get("/audit/export", {"q": "import", "format": "csv"}))

    read, rejected = csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline=""))
    assert text.startswith("\ufeff")
    assert (read["title"], read["approved_by"]) == ("'=Zahlungen, 支払い", "rita")
    assert (read["status"], read["exit_code"]) == ("finished", "0")
    assert read["files"].endswith("data.csv")
    assert (rejected["rejected_by"], rejected["code"]) == ("rita", "import subprocess")
    assert "危険です" in rejected["reasons"]


def test_an_auditor_token_exports_the_events_of_a_search(cast, requests):
    secret = tokens.create("siem", cast.team, System.OPERATOR, Token.Role.AUDITOR)
    siem = Client(headers={"Authorization": f"Bearer {secret}"})

    lines = body_of(siem.get("/api/v1/export?outcome=rejected")).splitlines()

    own = Event.objects.filter(request_id=requests["rejected"].id)
    assert [json.loads(line)["event"] for line in lines] == [event.fields for event in own]
    assert siem.get("/api/v1/export?reviewer=nobody").status_code == 400


def test_exports_receipts_and_downloads_go_on_the_record(client, requests):
    page, before = f"/requests/{requests['read'].id}", Event.objects.count()

    for path in ["/audit/export?q=secret", "/audit/events/export", *[f"{page}/output"] * 2]:
        client.get(path)
    client.get(f"{page}/workspace/0")
    client.get(f"{page}/receipt")

    added = Event.objects.filter(number__gt=before).exclude(kind="key.adopted")
    kinds = ["record.exported"] * 2 + ["file.downloaded"] * 2 + ["receipt.issued"]
    assert [(each.kind, each.content) for each in added] == [(k, {"actor": "otto"}) for k in kinds]
    assert "otto downloaded a run&#x27;s output" in client.get("/audit/events/").text
    assert (
        "downloaded" not in client.get("/audit/events/?kind=receipt.issued").text.split("tbody")[1]
    )


def test_another_teams_auditor_learns_nothing(cast, client, requests):
    client.get("/audit/export?q=Zahlungen")
    client.force_login(cast.outsider)

    for query in [{}, {"q": "import"}, {"q": "df"}, {"file": INPUT}, {"team": "default"}]:
        assert found(client, requests, **query) == set()
        export = client.get(f"/audit/export?format=jsonl&{urlencode(query)}")
        assert export.status_code == 400 or body_of(export) == ""
    seen = body_of(client.get("/audit/events/export")) + client.get("/audit/oversight/").text
    assert not re.search("Zahlungen|rita|otto|analysts|socket", seen)
