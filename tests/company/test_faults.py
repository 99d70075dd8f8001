"""Agents and reviewers at work while every part of the console is killed, again and again.

FAULTS and FAULT_SEED make a longer or another run. The seed fixes the faults, their order and
each verdict. It cannot fix the moment in a request's life that a fault meets.
"""

import asyncio
import os
import random
import uuid
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import docker.errors
import httpx
import psycopg
import pytest

from mayrun import MayrunError
from tests.rig.company import company
from tests.rig.console import id_in
from tests.rig.team import Team
from tests.rig.waiting import eventually

FAULTS = int(os.environ.get("FAULTS", "16"))
SEED = int(os.environ.get("FAULT_SEED", "1"))
AGENTS = 5
RUNS_A_SESSION = 4

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300 + 20 * FAULTS)]


@dataclass
class Seen:
    """What agents and reviewers were told."""

    results: dict = field(default_factory=dict)
    unanswered: set = field(default_factory=set)
    acknowledged: dict = field(default_factory=dict)
    is_over: bool = False


async def agent(team, seen):
    while not seen.is_over:
        # Opening is the one call that gives up soon.
        with suppress(MayrunError):
            async with team.session(reconnect_timeout=120) as session:
                for _ in range(RUNS_A_SESSION):
                    await run_marked(session, seen)


async def run_marked(session, seen):
    mark = uuid.uuid4().hex
    seen.unanswered.add(mark)
    # Only running it joins "ran" to the mark.
    code = f"mark=sent-{mark}; echo ran${{mark#sent}}; echo ${{mark#sent}} > last; sleep 0.3"
    seen.results[mark] = await session.run(code, "sh")
    seen.unanswered.remove(mark)


async def reviewer(team, person, seen, chance):
    while not seen.is_over or seen.unanswered:
        await asyncio.sleep(0.4)
        with suppress(httpx.TransportError, TimeoutError):
            pending = await asyncio.to_thread(pending_in, team)
            if pending:
                verb = chance.choices(["approve", "reject"], [3, 1])[0]
                await decide(person, chance.choice(pending), verb, seen)


def pending_in(team):
    with suppress(psycopg.OperationalError):
        return [key for key, status in team.requests().items() if status == "pending"]


async def decide(person, request_id, verb, seen):
    # A page that could not be made, or that another reviewer has decided, shows no digest.
    with suppress(TypeError):
        digest = await person.digest_shown(request_id)
        answer = await person.post(f"/requests/{request_id}/{verb}", digest=digest, reason="Seen.")
        if answer.status_code == 200:
            assert seen.acknowledged.setdefault(request_id, (person.name, verb))[0] == person.name


async def restart(service, kill):
    await asyncio.to_thread(kill)
    await asyncio.to_thread(service.start)


def remove_containers(console):
    for container in console.containers():
        with suppress(docker.errors.APIError):
            container.remove(force=True)


def faults_of(running):
    async def drop_sockets():
        running.balancer.drop_all()

    killed = {"web": running.webs, "runner": running.runners}
    return {
        **{
            f"kill {kind} {number}": lambda each=each: restart(each, each.kill)
            for kind, processes in killed.items()
            for number, each in enumerate(processes, 1)
        },
        "restart Redis": lambda: restart(running.redis, running.redis.crash),
        "restart PostgreSQL": lambda: restart(running.postgresql, running.postgresql.crash),
        "drop sockets": drop_sockets,
        "remove containers": lambda: asyncio.to_thread(remove_containers, running.console),
    }


async def inflict(running, seen):
    chance, faults = random.Random(SEED), faults_of(running)
    order = [name for _ in range(FAULTS) for name in chance.sample(list(faults), len(faults))]
    for name in order[:FAULTS]:
        # Each fault meets a console that is at work again.
        answered = len(seen.results)
        await eventually(lambda answered=answered: len(seen.results) >= answered + 2, seconds=120)
        await asyncio.sleep(chance.uniform(0, 0.5))
        await faults[name]()
    seen.is_over = True
    return Counter(order[:FAULTS])


async def test_the_promise_holds_under_faults(tmp_path):
    async with company(tmp_path, MAYRUN_LEASE_SECONDS="6", MAYRUN_MAX_FAILURES="99") as running:
        console, seen = running.console, Seen()
        team = Team(console, "review-all")
        async with asyncio.TaskGroup() as work:
            for _ in range(AGENTS):
                work.create_task(agent(team, seen))
            for number, person in enumerate([team.reviewer, team.second_reviewer]):
                work.create_task(reviewer(team, person, seen, random.Random(SEED + number)))
            inflicted = await inflict(running, seen)

        decisions = {
            request_id: (name, "approve" if approved else "reject")
            for request_id, name, approved in console.query(
                "SELECT request_id, name, approved FROM approvals_decision d "
                "JOIN approvals_user u ON u.id = reviewer_id"
            )
        }
        assert seen.acknowledged.items() <= decisions.items(), "a decision was lost"
        assert not seen.unanswered
        marks, statuses = running.tap.marks, team.requests()
        for mark, result in seen.results.items():
            sent, ran = marks[f"sent-{mark}"], marks[f"ran-{mark}"]
            assert ran <= 1, "it ran twice"
            assert result.status == statuses[id_in(result.url)], result
            if result.exit_code == 0:
                assert (ran, result.output.count(f"ran-{mark}")) == (1, 1)
            if sent or ran:
                assert decisions[id_in(result.url)][1] == "approve", "it ran unapproved"
                assert sent == 1, "it was sent to a sandbox twice"
        outcomes = Counter(result.status for result in seen.results.values())
        assert outcomes["finished"] >= FAULTS
        assert "intact" in console.succeed("audit", "verify")

        async def only_unused_sandboxes_are_left():
            names = [each.name for each in await asyncio.to_thread(console.containers)]
            return all(name.startswith("mayrun-warm-") for name in names)

        await eventually(only_unused_sandboxes_are_left, seconds=60)
        print(f"\n{inflicted}\n{outcomes}\n{len(seen.acknowledged)} acknowledged decisions")
    assert not console.containers()
