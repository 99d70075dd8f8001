import asyncio
import inspect


async def eventually(condition, seconds=30):
    """Return the condition's first true value."""
    async with asyncio.timeout(seconds):
        while True:
            value = condition()
            if inspect.isawaitable(value):
                value = await value
            if value:
                return value
            await asyncio.sleep(0.05)
