import asyncio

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
