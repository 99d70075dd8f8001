import asyncio
from types import SimpleNamespace

import pytest

from console.http import lanes
from console.http.lanes import Lanes


async def calls(callers, seconds, monkeypatch):
    """Each call stays in its turn until it is cancelled. Gives the tasks, and who has begun."""
    monkeypatch.setattr(lanes, "TURN_SECONDS", seconds)
    shared, begun = Lanes(), asyncio.Queue()

    async def call(number, caller):
        async with shared.turn_of(caller):
            begun.put_nowait(number)
            await asyncio.Future()

    return [asyncio.create_task(call(*each)) for each in enumerate(callers)], begun


async def test_a_tokens_calls_take_turns_and_another_tokens_goes_past(monkeypatch):
    tasks, begun = await calls(["noisy", "noisy", "noisy", "quiet"], 600, monkeypatch)
    assert [await begun.get(), await begun.get()] == [0, 3]

    tasks[1].cancel()
    tasks[0].cancel()

    assert await begun.get() == 2
    for task in tasks:
        task.cancel()


async def test_a_call_that_hangs_holds_up_no_other(monkeypatch):
    tasks, begun = await calls(["noisy"] * 3, 0.01, monkeypatch)

    assert [await begun.get() for _ in tasks] == [0, 1, 2]
    for task in tasks:
        task.cancel()


@pytest.mark.parametrize(
    ("before", "cpu", "waits"), [("quiet", 0.9, True), ("noisy", 0.9, False), ("quiet", 0.1, False)]
)
async def test_a_call_waits_for_the_last_ones_run_only_on_a_busy_shared_console(
    monkeypatch, before, cpu, waits
):
    clock = SimpleNamespace(monotonic=lambda: 0, process_time=lambda: 0)
    monkeypatch.setattr(lanes, "time", clock)
    monkeypatch.setattr(lanes, "RUN_SECONDS", 600)
    shared = Lanes()

    async def call(caller):
        async with shared.turn_of(caller):
            pass

    await call(before)
    clock.monotonic, clock.process_time = lambda: 1, lambda: cpu
    async with shared.turn_of("noisy") as note_running:
        note_running()
        following = asyncio.create_task(call("noisy"))
        await asyncio.sleep(0)
        assert following.done() is not waits
    await following
