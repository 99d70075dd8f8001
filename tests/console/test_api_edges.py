"""What the API says of itself, and what it keeps from the database."""

import re
from pathlib import Path
from urllib.parse import quote

import pytest
from django.db import connection

from approvals.actions import tokens
from approvals.models import Token
from console.api.problems import ERRORS
from console.http import refusals
from tests.rig.agent import Agent
from tests.rig.cast import key

# As text and as JSON would carry them.
UNSTORABLE = re.compile(r"[\0\ud800-\udfff]|(?<!\\)\\u(0000|d800)")


def as_strict_as_postgresql(execute, sql, values, many, context):
    for value in values or ():
        assert not (isinstance(value, str) and UNSTORABLE.search(value)), sql
        assert not (isinstance(value, int) and abs(value) >= 2**63), sql
    return execute(sql, values, many, context)


@pytest.mark.parametrize("odd", ["a\0b", "a\ud800b", 10**30, -(10**30)], ids=ascii)
def test_no_field_takes_to_the_database_what_postgresql_refuses(cast, client, odd):
    agent, approved = Agent(cast), cast.approved(session=cast.open_session())
    auditor = Agent(cast, tokens.create("siem", cast.team, cast.ada, Token.Role.AUDITOR))
    paths = client.get("/api/v1/openapi.json").json()["paths"]
    in_url = quote(str(odd), errors="surrogatepass")

    def answers():
        for field in ("key", "title", "profile", "timeout", "on_behalf_of", str(odd)):
            yield agent.open(**{field: odd})
        for field in ("key", "requester", "task", "explanation"):
            yield agent.submit(**{field: odd})
        for field in ("language", "code"):
            yield agent.submit(blocks=[{"language": "sh", "code": "true", field: odd}])
        for field in ("key", "digest"):
            body = {"key": key(), "digest": "", field: odd}
            yield agent.call("POST", f"/requests/{approved.id}/run", body)
        yield agent.call("GET", f"/sessions/{cast.session.id}/files/{in_url}")
        for route in ("/events", "/export"):
            for parameter in paths[f"/api/v1{route}"]["get"]["parameters"]:
                yield auditor.call("GET", f"{route}?{parameter['name']}={in_url}")

    with connection.execute_wrapper(as_strict_as_postgresql):
        assert {answer.status_code for answer in answers()} <= {200, 400, 403, 404, 409}


def test_a_call_that_reaches_no_route_gets_an_error_like_any_other(cast):
    agent = Agent(cast)
    wrong_method = agent.call("GET", f"/sessions/{cast.session.id}/undo")

    assert agent.call("GET", "/requests/not-an-id").json()["error"] == "not_found"
    assert (wrong_method.json()["error"], wrong_method["Allow"]) == ("wrong_method", "POST")


def test_every_error_is_described(client, db):
    reference, manual = client.get("/api/v1/docs").text, Path("docs/reference/api.md").read_text()

    for status, code in refusals._KINDS.values():
        assert ERRORS[code][0] == status
    for code in ERRORS:
        assert f"`{code}`" in manual
        assert f"<code>{code}</code>" in reference or code == "wrong_method"
    for methods in client.get("/api/v1/openapi.json").json()["paths"].values():
        for operation in methods.values():
            assert "401" in operation["responses"], operation["operationId"]
