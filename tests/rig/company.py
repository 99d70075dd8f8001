"""Two web processes and two runners on PostgreSQL and Redis, behind a load balancer."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from tests.rig.console import LiveConsole, Process
from tests.rig.relays import Balancer, EngineTap
from tests.rig.services import PostgreSQL, Redis, new_database

METRICS_TOKEN = "only-for-the-tests"


@dataclass
class Company:
    console: LiveConsole
    webs: list[Process]
    runners: list[Process]
    postgresql: PostgreSQL
    redis: Redis
    balancer: Balancer
    tap: EngineTap


@asynccontextmanager
async def company(folder, **environment):
    async with AsyncExitStack() as stack:
        postgresql, redis = stack.enter_context(PostgreSQL()), stack.enter_context(Redis())
        tap = await stack.enter_async_context(EngineTap(redis.folder / "docker.sock").serving())
        console = LiveConsole(
            folder,
            DATABASE_URL=new_database(postgresql.url),
            REDIS_URL=redis.url,
            DOCKER_HOST=f"unix://{folder}/only-runners-reach-docker",
            MAYRUN_LOG_FORMAT="json",
            MAYRUN_METRICS_TOKEN=METRICS_TOKEN,
            **environment,
        )
        # On a thread, since a runner that stops talks to Docker through this loop.
        stack.push_async_callback(asyncio.to_thread, console.close)
        webs = [console.another_process() for _ in range(2)]
        runners = [console.another_process("runner", DOCKER_HOST=tap.docker_host) for _ in range(2)]
        await asyncio.gather(*(asyncio.to_thread(each.start) for each in (*webs, *runners)))
        balancer = await stack.enter_async_context(Balancer([web.url for web in webs]).serving())
        console.url = balancer.url
        yield Company(console, webs, runners, postgresql, redis, balancer, tap)
