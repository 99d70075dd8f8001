import asyncio
import os
import shutil
import statistics
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import click

from benchmarks.figures import default_console, median_and_p95
from benchmarks.speed import bubblewrap, chart, contenders
from benchmarks.speed.contenders import Contender, Run
from benchmarks.speed.jobs import CHART, GROUP_BY, PRINT, Job
from console.demo.payments import write_payments
from tests.rig.console import LiveConsole
from tests.rig.team import Team
from tests.sandbox.gvisor import engine_with_runsc

MAYRUN, STOCK, FLOOR = "Mayrun", "AutoGen's Docker executor", "A warm process"
BUBBLEWRAP = "llm-sandbox, bubblewrap"
JOBS = {"group-by": GROUP_BY, "chart": CHART, "print": PRINT}
NEW_SESSION = "New session to first group-by"
# So that one contender's cleaning up is not timed as the next one's work.
PAUSE_SECONDS = 0.1
PAUSE_BETWEEN_SESSIONS = 2.0

Times = dict[str, dict[str, list[float]]]


def folder_with(payments: Path) -> Path:
    folder = payments.parent / os.urandom(8).hex()
    folder.mkdir()
    shutil.copy(payments, folder)
    return folder


async def checked(run: Run, job: Job, folder: Path) -> None:
    printed = await run(job)
    assert job.prints in printed, printed
    if job.returns:
        (folder / job.returns).unlink()


async def in_open_sessions(
    field: Mapping[str, Contender], jobs: list[Job], payments: Path, rounds: int, times: Times
) -> None:
    async with AsyncExitStack() as stack:
        folders = {name: folder_with(payments) for name in field}
        runs = {name: await stack.enter_async_context(field[name](folders[name])) for name in field}
        for job in jobs:
            for is_timed in [False] * 2 + [True] * rounds:
                for name, run in runs.items():
                    await asyncio.sleep(PAUSE_SECONDS)
                    started = time.perf_counter()
                    await checked(run, job, folders[name])
                    if is_timed:
                        times[job.name][name].append(time.perf_counter() - started)


async def in_new_sessions(
    field: Mapping[str, Contender], payments: Path, rounds: int, times: Times
) -> None:
    for _ in range(rounds):
        for name in (name for name in field if name != FLOOR):
            folder = folder_with(payments)
            started = time.perf_counter()
            async with field[name](folder) as run:
                await checked(run, GROUP_BY, folder)
                times[NEW_SESSION][name].append(time.perf_counter() - started)
            await asyncio.sleep(PAUSE_BETWEEN_SESSIONS if name == MAYRUN else PAUSE_SECONDS)


def show(times: Times) -> None:
    names = list(next(iter(times.values())))
    against = {STOCK: "Speed against AutoGen's", BUBBLEWRAP: "Against bubblewrap's"}
    peers = [name for name in against if name in names]
    print(f"| Job | {' | '.join([*names, *map(against.__getitem__, peers)])} |")
    print("| --- " * (1 + len(names) + len(peers)) + "|")
    for job, row in times.items():
        cells = [median_and_p95(row[name]) if name in row else "" for name in names]
        own = statistics.median(row[MAYRUN])
        cells += [f"{statistics.median(row[peer]) / own:.1f} times" for peer in peers]
        print(f"| {job} | {' | '.join(cells)} |")


def idle_working_set(console: LiveConsole) -> float:
    """In MB, counted as `docker stats` does: all that it holds but inactive files."""
    sizes = []
    for container in console.containers():
        if container.name.startswith("mayrun-warm-"):
            memory = container.stats(stream=False, one_shot=True)["memory_stats"]
            inactive = memory["stats"].get("total_inactive_file", memory["stats"]["inactive_file"])
            sizes.append(memory["usage"] - inactive)
    return max(sizes, default=0) / 1e6


async def compare(
    rounds: int, picture: Path | None, only: Collection[str], with_bubblewrap: bool
) -> None:
    times: Times = defaultdict(lambda: defaultdict(list))
    root = bubblewrap.unpacked_image() if with_bubblewrap else None
    with (
        default_console() as console,
        contenders.image_for_root() as image,
        contenders.llm_sandbox_pool(image) as llm_sandbox,
    ):
        write_payments(payments := console.data.parent / "payments.csv")
        field: dict[str, Contender] = {
            MAYRUN: partial(contenders.mayrun, Team(console)),
            STOCK: partial(contenders.stock, image),
            "llm-sandbox, pooled": llm_sandbox,
            **({BUBBLEWRAP: partial(bubblewrap.session, root)} if root else {}),
            FLOOR: partial(contenders.warm_process, image),
        }
        if jobs := [job for key, job in JOBS.items() if not only or key in only]:
            await in_open_sessions(field, jobs, payments, rounds, times)
        if not only or "new-session" in only:
            await in_new_sessions(field, payments, max(2, rounds // 2), times)
        show(times)
        print(f"\nAn idle warm sandbox's working set: {idle_working_set(console):.0f} MB")
        if picture:
            medians = {
                job: {name: 1000 * statistics.median(each) for name, each in row.items()}
                for job, row in times.items()
            }
            await chart.draw(Team(console, "allow-all"), medians, picture)


async def under_gvisor(rounds: int) -> None:
    times: Times = defaultdict(lambda: defaultdict(list))
    with engine_with_runsc() as host, default_console(DOCKER_HOST=host or "") as console:
        (profile := console.data.parent / "gvisor.toml").write_text(
            'version = 1\nruntime = "runsc"'
        )
        team = Team(console)
        console.succeed("profile", "add", profile)
        console.succeed("profile", "allow", "gvisor", "--team", team.name)
        write_payments(payments := console.data.parent / "payments.csv")
        field = {MAYRUN: partial(contenders.mayrun, team, profile="gvisor")}
        await in_open_sessions(field, [GROUP_BY], payments, rounds, times)
    print(
        f"The group-by under gVisor, back to back: {median_and_p95(times[GROUP_BY.name][MAYRUN])}"
    )


@click.command()
@click.option("--rounds", type=click.IntRange(min=2), default=20, show_default=True)
@click.option("--only", type=click.Choice([*JOBS, "new-session"]), multiple=True)
@click.option("--bubblewrap/--no-bubblewrap", "with_bubblewrap", default=True)
@click.option("--chart", "picture", type=click.Path(path_type=Path), help="Where to draw it.")
@click.option("--gvisor", is_flag=True, help="Time only the group-by under gVisor.")
def main(
    rounds: int, only: tuple[str, ...], with_bubblewrap: bool, picture: Path | None, gvisor: bool
) -> None:
    asyncio.run(under_gvisor(rounds) if gvisor else compare(rounds, picture, only, with_bubblewrap))


main()
