"""llm-sandbox's bubblewrap backend, on the Python and the packages of the default image.

That backend takes no image: it mounts the host's own folders. So the image is unpacked once, and
the mounts are pointed there. All else is the backend's default, its seccomp filter included.
"""

import shutil
import subprocess
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path

import click
import docker
from llm_sandbox.bubblewrap import BubblewrapSession
from llm_sandbox.exceptions import SandboxError
from llm_sandbox.local.config import LocalSandboxConfig

from benchmarks.speed.contenders import Run, in_llm_sandbox
from sandbox.profiles import DEFAULT_IMAGE
from sandbox.supervisor.forked.wire import PREBUILT_FONT_LIST

_UNPACKED = Path(".bench-image")
_CONFIG = LocalSandboxConfig(
    python_executable="/opt/mayrun/bin/python", env={"MPLCONFIGDIR": "/tmp/matplotlib"}
)


class _OnTheImage(BubblewrapSession):
    def __init__(self, root: Path) -> None:
        super().__init__(sandbox_config=_CONFIG, skip_environment_setup=True)
        self._root = root

    @contextmanager
    def _launch_command(
        self, command: str, workdir: str
    ) -> Iterator[tuple[list[str], tuple[int, ...]]]:
        with super()._launch_command(command, workdir) as (words, descriptors):
            first = words.index("--ro-bind")
            words[first:first] = ["--ro-bind", "/opt", "/opt"]
            for place, word in enumerate(words):
                if word == "--ro-bind":
                    words[place] = (
                        "--ro-bind-try"  # the host may have a folder that the image lacks
                    )
                    words[place + 1] = f"{self._root}{words[place + 2]}"
            yield words, descriptors


def unpacked_image() -> Path:
    """Kept for the next benchmark, since it takes half a minute. Fails if bwrap cannot run."""
    if not shutil.which("bwrap"):
        raise click.ClickException("Install bubblewrap 0.8 or later, or pass --no-bubblewrap.")
    with closing(docker.from_env()) as engine:
        root = _UNPACKED.resolve() / engine.images.get(DEFAULT_IMAGE).short_id.partition(":")[2]
        if not root.exists():
            shutil.rmtree(_UNPACKED, ignore_errors=True)
            (partial := _UNPACKED / "partial").mkdir(parents=True)
            container = engine.containers.create(DEFAULT_IMAGE, "true")
            try:
                unpack = 'docker export "$1" | tar -x -C "$2" --exclude="dev/*"'
                subprocess.run(["sh", "-c", unpack, "sh", str(container.id), partial], check=True)
            finally:
                container.remove(v=True)
            partial.rename(root)
    try:
        with _OnTheImage(root):
            return root
    except SandboxError as error:
        raise click.ClickException(
            f"bubblewrap cannot run here. Allow user namespaces, or pass --no-bubblewrap.\n{error}"
        ) from error


@asynccontextmanager
async def session(root: Path, folder: Path) -> AsyncIterator[Run]:
    with _OnTheImage(root) as opened:
        # matplotlib would list the fonts afresh, if it could not write beside their list.
        opened.copy_to_runtime(f"{root}{PREBUILT_FONT_LIST}", _CONFIG.env["MPLCONFIGDIR"])
        yield in_llm_sandbox(opened, folder)
