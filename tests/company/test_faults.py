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
from tests.rig.folders import fill
from tests.rig.team import Team
from tests.rig.waiting import eventually

FAULTS = int(os.environ.get("FAULTS", "16"))
SEED = int(os.environ.get("FAULT_SEED", "1"))
AGENTS = 5
RUNS_A_SESSION = 4
VERBS = {"pending": ["approve", "reject"], "awaiting_release": ["release", "discard"]}

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300 + 20 * FAULTS)]


@dataclass
class Seen:
    """What agents and reviewers were told."""

    results: dict = field(default_factory=dict)
    unanswered: set = field(default_factory=set)
    acknowledged: dict = field(default_factory=dict)
    # For each session's folder, the marks of the runs that were sent there.
    folders: dict = field(default_factory=dict)
    is_over: bool = False


async def agent(team, seen, parent):
    while not seen.is_over:
        folder = fill(parent / uuid.uuid4().hex, {"ledger": b"mine\n"})
        marks = seen.folders[folder] = []
        # Opening is the one call that gives up soon.
        with suppress(MayrunError):
            async with team.session(work_dir=folder, reconnect_timeout=120) as session:
                for number in range(RUNS_A_SESSION):
                    marks.append(mark := uuid.uuid4().hex)
                    await run_marked(session, seen, mark, is_held=number % 2)


async def run_marked(session, seen, mark, is_held):
    seen.unanswered.add(mark)
    # The page cannot name this file, so the change to it waits for a release.
    target = '"$(echo regdel | rev)"' if is_held else "last"
    # Only running it joins "ran" to the mark.
    code = f"mark=sent-{mark}; echo ran${{mark#sent}}; echo ${{mark#sent-}} >> {target}; sleep 0.3"
    seen.results[mark] = await session.run(code, "sh")
    seen.unanswered.remove(mark)


async def reviewer(team, person, seen, chance):
    while not seen.is_over or seen.unanswered:
        await asyncio.sleep(0.4)
        with suppress(httpx.TransportError, TimeoutError):
            if waiting := await asyncio.to_thread(waiting_in, team):
                request_id, gate = chance.choice(waiting)
                await decide(person, request_id, gate, chance.choices(VERBS[gate], [3, 1])[0], seen)


def waiting_in(team):
    with suppress(psycopg.OperationalError):
        return [(key, status) for key, status in team.requests().items() if status in VERBS]


async def decide(person, request_id, gate, verb, seen):
    # A page that could not be made, or that another reviewer has decided, shows no digest.
    with suppress(TypeError):
        digest = await person.digest_shown(request_id)
        answer = await person.post(f"/requests/{request_id}/{verb}", digest=digest, reason="Seen.")
        if answer.status_code == 200:
            first = seen.acknowledged.setdefault((request_id, gate), (person.name, verb))
            assert first[0] == person.name


def decisions_in(console):
    return {
        (request_id, gate): (name, VERBS[gate][not approved])
        for gate, table in zip(VERBS, ["decision", "releasedecision"], strict=True)
        for request_id, name, approved in console.query(
            f"SELECT request_id, name, approved FROM approvals_{table} "
            "JOIN approvals_user u ON u.id = reviewer_id"
        )
    }


def check_ledgers(seen, decisions):
    """Each holds the user's own line, then the line of each released run, once and in order."""
    verbs = {
        mark: decisions.get((id_in(result.url), "awaiting_release"), ("", ""))[1]
        for mark, result in seen.results.items()
    }
    for folder, marks in seen.folders.items():
        released = [mark for mark in marks if verbs[mark] == "release"]
        assert (folder / "ledger").read_text().split() == ["mine", *released]
    assert "release" in verbs.values()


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
                work.create_task(agent(team, seen, tmp_path / "work"))
            for number, person in enumerate([team.reviewer, team.second_reviewer]):
                work.create_task(reviewer(team, person, seen, random.Random(SEED + number)))
            inflicted = await inflict(running, seen)

        decisions = decisions_in(console)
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
                assert decisions[id_in(result.url), "pending"][1] == "approve", "it ran unapproved"
                assert sent == 1, "it was sent to a sandbox twice"
        check_ledgers(seen, decisions)
        outcomes = Counter(result.status for result in seen.results.values())
        assert outcomes["finished"] >= FAULTS
        assert "intact" in console.succeed("audit", "verify")

        async def only_unused_sandboxes_are_left():
            names = [each.name for each in await asyncio.to_thread(console.containers)]
            return all(name.startswith("mayrun-warm-") for name in names)

        await eventually(only_unused_sandboxes_are_left, seconds=60)
        print(f"\n{inflicted}\n{outcomes}\n{len(seen.acknowledged)} acknowledged decisions")
    assert not console.containers()
