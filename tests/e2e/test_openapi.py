"""Schemathesis calls every route of a real console, with calls made from its own description."""

import hashlib

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.rig.console import id_in
from tests.rig.team import Team

pytestmark = pytest.mark.slow

schemathesis.serializer.alias("application/x-tar", "application/octet-stream")

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
]


def make_plausible(case, real_ids):
    """Made-up ids, profiles and languages would get no further than the first refusal."""
    case.path_parameters = {name: real_ids[name] for name in case.path_parameters or {}}
    if isinstance(case.body, dict):
        case.body = {k: v for k, v in case.body.items() if k not in ("profile", "timeout")}
        if case.body.get("title") == "":
            case.body["title"] = "Fuzzed"
        if isinstance(case.body.get("blocks"), list):
            case.body["blocks"] = [
                block | {"language": "sh"} if isinstance(block, dict) else block
                for block in case.body["blocks"] or [{"code": "true"}]
            ]


def statuses_from(operation, token, real_ids):
    seen = set()

    def check(case):
        answer = case.call(headers={"Authorization": f"Bearer {token}"})
        case.validate_response(answer, checks=CHECKS)
        seen.add(answer.status_code)

    @seed(1)
    @settings(
        max_examples=8,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode))
    def call(case):
        check(case)
        make_plausible(case, real_ids)
        check(case)

    call()
    return seen


async def test_no_call_gets_a_server_error_or_an_undescribed_answer(console):
    team = Team(console, "allow-all")
    auditor = console.succeed("token", "create", "siem", "--role", "auditor", "--team", team.name)
    tokens = {"agents": team.token, "auditors": auditor}
    schema = schemathesis.openapi.from_url(f"{console.url}/api/v1/openapi.json")
    operations = [each.ok() for each in schema.get_all_operations()]
    operations.sort(key=lambda operation: operation.method.upper() == "DELETE")

    async with team.session() as session:
        await session.run("printf 42 > total.txt", "sh")
        # So that no generated code runs.
        team.use_policy("review-all")
        async with team.api() as api:
            pack = await api.post("/packs", json={}, headers={"Authorization": f"Bearer {auditor}"})
        real_ids = {
            "session_id": str(id_in(session.url)),
            "request_id": str(await team.request_that_is("finished")),
            "task_id": pack.json()["id"],
            "sha256": hashlib.sha256(b"42").hexdigest(),
        }
        for operation in operations:
            token = tokens[operation.tags[0]]
            seen = statuses_from(operation, token, real_ids)
            assert seen - {401, 403, 404}, f"No call reached {operation.label}"
    assert team.times_started() == 1
