"""The second gate, with real sandboxes, agents and folders."""

import asyncio
import json
import os
import random
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tests.rig.folders import contents_of, fill
from tests.rig.team import Team
from tests.rig.waiting import eventually

# Analysis cannot tell what the name is.
SLIP = "import json\nopen(json.loads('\"north\"') + '.csv', 'a').write('slip\\n')\nprint('ran')"
AGENT = f"""
import asyncio, sys, mayrun

async def main():
    async with mayrun.Console.from_env().session("North", work_dir=sys.argv[1]) as session:
        result = await session.run({SLIP!r})
        print(mayrun.__file__, result.status, result.exit_code, result.output, sep="\\n")

asyncio.run(main())
"""

OPERATIONS = [
    "open(a, 'w').write(text)",
    "open(a, 'a').write(text)",
    "open(a, 'w').close()",
    "open(a, 'r+').write('!')",
    "Path(a).write_text(Path(a).read_text())",
    "shutil.copy(a, b)",
    "with zipfile.ZipFile('z.zip', 'w') as z: z.writestr(a, text)\n"
    "    zipfile.ZipFile('z.zip').extractall()",
    "os.remove(a)",
    "os.replace(a, b)",
    "os.chmod(a, 0o755)",
    "os.utime(a, (1, 1))",
    "os.remove(a); os.symlink(b, a)",
    "os.remove(a); os.mkdir(a)",
    "shutil.rmtree(os.path.dirname(a))",
]
THEIRS = {"a.csv": b"a\n", "b.csv": b"b\n", "data/c.csv": b"c\n", "data/d.csv": b"a\n"}
STEMS = ["a", "b", "data/c", "data/d", "new", "other", "data/new"]


def generated(chance):
    steps = chance.choices(OPERATIONS, [4] * 7 + [1] * 7, k=chance.randint(1, 3))
    lines = ["import json, zipfile, shutil, os", "from pathlib import Path"]
    for step in steps:
        names = json.dumps(chance.sample(STEMS, 2))
        lines.append(f"names, text = json.loads({names!r}), '{chance.random()}'")
        lines.append("a, b = f'{names[0]}.csv', f'{names[1]}.csv'")
        lines.append(f"try:\n    {step}\nexcept OSError:\n    pass")
    return "\n".join(lines)


async def stops_at(team, running):
    """The next gate at which a person is asked, or None once the run has its answer."""

    def gate():
        return {"pending", "awaiting_release"}.intersection(team.statuses())

    await eventually(lambda: running.done() or gate())
    return next(iter(gate()), None)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
async def test_no_generated_program_changes_a_users_file_unless_it_is_released(
    team, tmp_path, seed
):
    chance, seen = random.Random(seed), set()
    for number in range(10 * seed):
        folder = fill(tmp_path / str(number), {p: c + b"%d" % number for p, c in THEIRS.items()})
        async with team.session(work_dir=folder) as session:
            theirs = contents_of(folder)
            for _ in range(3):
                code, asked = generated(chance), []
                running = asyncio.create_task(session.run(code))
                while gate := await stops_at(team, running):
                    assert theirs.items() <= contents_of(folder).items(), code
                    verb = chance.choice(["release", "discard"])
                    asked.append("approve" if gate == "pending" else verb)
                    await team.reviewer.decide(asked[-1], await team.request_that_is(gate))
                await running
                seen.add(tuple(asked))
                now = contents_of(folder)
                if "release" in asked:
                    theirs = {path: now[path] for path in theirs if path in now}
                assert theirs.items() <= now.items(), code

    # Each way through the two gates was taken, those that analysis let pass among them.
    assert {(), ("release",), ("discard",), ("approve", "discard")} <= seen


async def start_agent(team, folder, **environment):
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", AGENT, folder),
        env=os.environ | {"MAYRUN_URL": team.console.url, "MAYRUN_TOKEN": team.token} | environment,
        stdout=asyncio.subprocess.PIPE,
    )


@pytest.mark.parametrize(
    ("verb", "ending", "north"),
    [
        ("release", "finished\n0\nran", b"mine\nslip\n"),
        ("discard", "discarded\n1\nThe code ran", b"mine\n"),
    ],
)
async def test_the_released_client_waits_for_a_release(team, tmp_path, verb, ending, north):
    kept = Path(__file__).parents[1] / "compatibility/0.1/client.tar.xz"
    shutil.unpack_archive(kept, tmp_path / "old", filter="data")
    folder = fill(tmp_path / "work", {"north.csv": b"mine\n"})
    agent = await start_agent(team, folder, PYTHONPATH=str(tmp_path / "old"))

    await team.reviewer.decide(verb, await team.request_that_is("awaiting_release"))

    printed = (await agent.communicate())[0].decode()
    assert printed.startswith(f"{tmp_path}/old/mayrun/__init__.py\n{ending}")
    assert (folder / "north.csv").read_bytes() == north


@pytest.mark.parametrize("is_released_first", [False, True])
async def test_killing_the_agent_loses_no_file(team, tmp_path, is_released_first):
    folder = fill(tmp_path, {"north.csv": b"mine\n"})
    agent = await start_agent(team, folder)
    request_id = await team.request_that_is("awaiting_release")

    if is_released_first:
        agent.send_signal(signal.SIGSTOP)
        await team.reviewer.decide("release", request_id)
    agent.kill()
    await agent.wait()
    if not is_released_first:
        await team.reviewer.decide("release", request_id)

    assert (folder / "north.csv").read_bytes() == b"mine\n"
    released = await team.reviewer.get(f"/requests/{request_id}/changes/0")
    assert (released.content, team.times_started()) == (b"mine\nslip\n", 1)


@pytest.mark.slow
async def test_killing_the_console_at_each_step_applies_a_result_once(own_console, tmp_path):
    team = Team(own_console().start())
    console, folder = team.console, fill(tmp_path, {"north.csv": b"mine\n"})
    agent = await start_agent(team, folder)

    async def restart():
        console.kill()
        await asyncio.to_thread(console.start)

    request_id = await team.request_that_is("awaiting_release")
    await restart()
    assert (folder / "north.csv").read_bytes() == b"mine\n"
    # Stopped, the agent hears of the release only from the next console.
    agent.send_signal(signal.SIGSTOP)
    digest = await team.reviewer.digest_shown(request_id)
    await team.reviewer.decide("release", request_id)
    await restart()
    again = await team.reviewer.post(f"/requests/{request_id}/release", digest=digest)
    agent.send_signal(signal.SIGCONT)

    assert "finished\n0\nran" in (await agent.communicate())[0].decode()
    assert (again.status_code, team.times_started()) == (409, 1)
    assert (folder / "north.csv").read_bytes() == b"mine\nslip\n"
    assert "intact" in console.succeed("audit", "verify")


@pytest.mark.slow
async def test_a_kernel_keeps_its_variables_and_gets_its_files_back_after_a_discard(team, tmp_path):
    team.console.succeed("profile", "allow", "jupyter", "--team", team.name)
    folder = fill(tmp_path, {"north.csv": b"mine\n"})
    async with team.session(work_dir=folder, profile="jupyter") as session:
        running = asyncio.create_task(session.run(f"kept = 7\n{SLIP}"))
        await team.reviewer.decide("discard", await team.request_that_is("awaiting_release"))
        await running

        after = await session.run("print(kept, open('north.csv').read())")

    assert after.output.strip() == "7 mine"
