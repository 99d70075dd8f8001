"""Each opens a session on a folder, and gives a function that runs code and returns its output."""

import asyncio
import io
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, contextmanager
from functools import partial
from pathlib import Path

import docker
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeBlock
from autogen_ext.code_executors.docker import DockerCommandLineCodeExecutor
from llm_sandbox.core.session_base import BaseSession
from llm_sandbox.pool import PoolConfig, PooledSandboxSession, create_pool_manager
from llm_sandbox.pool.base import ContainerPoolManager

from benchmarks.speed.jobs import Job
from sandbox.profiles import DEFAULT_IMAGE
from tests.rig.team import Team

Run = Callable[[Job], Awaitable[str]]
Contender = Callable[[Path], AbstractAsyncContextManager[Run]]

_REPEAT = """
import sys
import matplotlib.pyplot, pandas
for line in sys.stdin:
    exec(eval(line), {})
    matplotlib.pyplot.close("all")
    print("\\0", end="", flush=True)
"""


@contextmanager
def image_for_root() -> Iterator[str]:
    """The default image's own layers. The others expect to be root, and to stop on a signal."""
    tag = f"mayrun-bench:{uuid.uuid4().hex}"
    recipe = f"FROM {DEFAULT_IMAGE}\nUSER 0\nSTOPSIGNAL SIGKILL\nCMD sleep infinity\n"
    recipe += "ENV MPLCONFIGDIR=/opt/mayrun/matplotlib\n"
    # llm-sandbox would make this environment itself, which needs the network.
    recipe += "RUN mkdir /sandbox && ln -s /opt/mayrun /sandbox/.sandbox-venv\n"
    with closing(docker.from_env()) as engine:
        engine.images.build(fileobj=io.BytesIO(recipe.encode()), tag=tag, rm=True)
        try:
            yield tag
        finally:
            engine.images.remove(tag, force=True)


@asynccontextmanager
async def mayrun(team: Team, folder: Path, profile: str = "default") -> AsyncIterator[Run]:
    async with team.session(work_dir=folder, profile=profile) as session:

        async def run(job: Job) -> str:
            result = await session.run(job.code)
            assert result.exit_code == 0, result.output
            return result.output

        yield run


@asynccontextmanager
async def stock(image: str, folder: Path) -> AsyncIterator[Run]:
    async with DockerCommandLineCodeExecutor(image, work_dir=folder) as executor:

        async def run(job: Job) -> str:
            blocks = [CodeBlock(job.code, "python")]
            return (await executor.execute_code_blocks(blocks, CancellationToken())).output

        yield run


@contextmanager
def llm_sandbox_pool(image: str) -> Iterator[Contender]:
    sizes = PoolConfig(min_pool_size=2, max_pool_size=3)
    pool = create_pool_manager(config=sizes, image=image, skip_environment_setup=True)
    with closing(pool):
        yield partial(_pooled, pool)


@asynccontextmanager
async def _pooled(pool: ContainerPoolManager, folder: Path) -> AsyncIterator[Run]:
    with PooledSandboxSession(pool) as session:
        yield in_llm_sandbox(session, folder)


def in_llm_sandbox(session: BaseSession | PooledSandboxSession, folder: Path) -> Run:
    session.copy_to_runtime(str(folder / "payments.csv"), "/sandbox/payments.csv")

    async def run(job: Job) -> str:
        printed = session.run(job.code).stdout
        if job.returns:
            session.copy_from_runtime(f"/sandbox/{job.returns}", str(folder / job.returns))
        return printed

    return run


@asynccontextmanager
async def warm_process(image: str, folder: Path) -> AsyncIterator[Run]:
    """The floor: one interpreter that has the libraries loaded, and keeps nothing apart."""
    command = ["docker", "run", "--rm", "--interactive", "--network", "none"]
    command += ["--volume", f"{folder}:/work", "--workdir", "/work", image, "python", "-c", _REPEAT]
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe)

    async def run(job: Job) -> str:
        assert process.stdin
        assert process.stdout
        process.stdin.write(f"{job.code!r}\n".encode())
        return (await process.stdout.readuntil(b"\0")).decode()

    try:
        yield run
    finally:
        await process.communicate(b"")
