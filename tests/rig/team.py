"""A team of its own for each test, with people who use the console over HTTP."""

import copy
import itertools
import json
import re
import uuid
from functools import cached_property

import httpx

from mayrun import Console
from tests.rig.waiting import eventually

_numbers = itertools.count(1)
_CSRF = "a" * 32


class Person:
    def __init__(self, team, name, role):
        self.name = f"{name}-{team.number}"
        self.cookie_name, self.cookie = team.console.operate(
            "signed_in", self.name, team.name, role
        )
        self.site = team.console.url

    async def request(self, method, path, **options):
        cookies = {self.cookie_name: self.cookie, "csrftoken": _CSRF}
        async with httpx.AsyncClient(
            base_url=self.site, cookies=cookies, verify=False, timeout=60
        ) as http:
            return await http.request(method, path, headers={"X-CSRFToken": _CSRF}, **options)

    async def get(self, path):
        return await self.request("GET", path)

    async def post(self, path, **fields):
        return await self.request("POST", path, data=fields)

    async def digest_shown(self, request_id):
        page = await self.get(f"/requests/{request_id}/")
        return re.search(r'name="digest" value="(\w+)"', page.text)[1]

    async def decide(self, verb, request_id, reason=""):
        digest = await self.digest_shown(request_id)
        answer = await self.post(f"/requests/{request_id}/{verb}", digest=digest, reason=reason)
        assert answer.status_code == 200, answer.text


class Team:
    def __init__(self, console, policy="standard", name=None):
        self.console = console
        self.number = next(_numbers)
        self.name = name or f"team-{self.number}"
        self.token = console.succeed("token", "create", "analysts", "--team", self.name)
        if policy != "standard":
            self.use_policy(policy)

    def on(self, console):
        """This team and its token, at another address or on a copy."""
        same = copy.copy(self)
        same.console = console
        return same

    def use_policy(self, source):
        self.console.succeed("policy", "use", source, "--team", self.name)

    def set_policy(self, settings):
        draft = self.console.data.parent / f"{self.name}.toml"
        draft.write_text(f'version = 1\nname = "ours"\n{settings}')
        self.use_policy(draft)

    def session(self, title="A test", *, reconnect_timeout=30, **options):
        client = Console(self.console.url, self.token, reconnect_timeout=reconnect_timeout)
        return client.session(title, **options)

    def api(self):
        headers = {"Authorization": f"Bearer {self.token}"}
        return httpx.AsyncClient(base_url=f"{self.console.url}/api/v1", headers=headers, timeout=30)

    def person(self, name, role):
        return Person(self, name, role)

    @cached_property
    def reviewer(self):
        return Person(self, "rita", "reviewer")

    @cached_property
    def second_reviewer(self):
        return Person(self, "raj", "reviewer")

    @cached_property
    def auditor(self):
        return Person(self, "otto", "auditor")

    @cached_property
    def admin(self):
        return Person(self, "ada", "admin")

    def requests(self):
        """Each request's id and status, oldest first."""
        rows = self.console.query(
            "SELECT r.id, status FROM approvals_request r JOIN approvals_team t ON t.id = team_id "
            "WHERE t.name = ? ORDER BY submitted_at",
            self.name,
        )
        return {uuid.UUID(str(request_id)): status for request_id, status in rows}

    def statuses(self):
        return list(self.requests().values())

    async def request_that_is(self, status):
        return await eventually(
            lambda: next((key for key, now in self.requests().items() if now == status), None)
        )

    async def output_arrives(self):
        printing = "SELECT 1 FROM approvals_execution WHERE request_id = ? AND live_output > ''"

        def has_printed():
            running = (key for key, status in self.requests().items() if status == "running")
            return any(self.console.query(printing, key) for key in running)

        await eventually(has_printed)

    async def approve_next(self, note=""):
        await self.reviewer.decide("approve", await self.request_that_is("pending"), note)

    async def reject_next(self, reason=""):
        await self.reviewer.decide("reject", await self.request_that_is("pending"), reason)

    def events(self):
        lines = self.console.succeed("audit", "export", "--team", self.name).splitlines()
        return [json.loads(line) for line in lines]

    def times_started(self):
        return sum(line["event"]["kind"] == "execution.started" for line in self.events())
