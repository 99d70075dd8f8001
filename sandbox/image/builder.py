"""What a build calls on: the host's programs, and the engine."""

import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import docker
import docker.errors
from docker.credentials.errors import StoreError
from docker.models.containers import Container

from sandbox.engine import ENGINE_ERRORS, connect, unavailable
from sandbox.image.progress import Progress
from sandbox.jobs import SandboxUnavailable


class ImageBuildFailed(Exception):
    """The message gives the cause and the next step."""


def run_tool(
    command: Sequence[str | Path],
    *,
    failure: str,
    env: Mapping[str, str] | None = None,
    seconds: int | None = None,
) -> bytes:
    """Return the program's output, or raise `failure` followed by its last words."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=env, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise ImageBuildFailed(f"{failure}\n{command[0]} did not end in {seconds} s.") from None
    if done.returncode:
        raise ImageBuildFailed(f"{failure}\n{done.stderr.decode(errors='replace')[-2000:].strip()}")
    return done.stdout


RECIPE_LABEL = "mayrun.recipe"


@contextmanager
def building() -> Iterator[tuple[docker.DockerClient, Path]]:
    """The engine and a scratch folder. Whatever fails in either becomes ImageBuildFailed."""
    try:
        with (
            closing(connect(timeout=1800)) as client,
            tempfile.TemporaryDirectory(prefix="mayrun-image-") as scratch,
        ):
            yield client, Path(scratch)
    except SandboxUnavailable as error:
        raise ImageBuildFailed(str(error)) from error
    except docker.errors.APIError as error:
        raise ImageBuildFailed(str(unavailable(error))) from error
    except StoreError as error:  # docker-py asks for every login, even if a build needs none
        raise ImageBuildFailed(
            f"Docker's credential helper failed: {error}. Mend `credsStore` in Docker's "
            "config.json, or set DOCKER_CONFIG to an empty folder."
        ) from error
    except ENGINE_ERRORS as error:
        raise ImageBuildFailed(
            f"The build stopped: {error}. Check Docker and the free disk space."
        ) from error


def build_folder(client: docker.DockerClient, context: Path, tag: str) -> str:
    """Build the folder's Dockerfile with no network, and return the image's id."""
    image, _ = client.images.build(
        fileobj=archive_of(context),  # type: ignore[arg-type]  # requests takes any iterator
        custom_context=True,
        tag=tag,
        network_mode="none",
        use_config_proxy=False,
        rm=True,
        forcerm=True,
    )
    return str(image.id)


@contextmanager
def container_for(
    client: docker.DockerClient, image: str, script: str, progress: Progress, **options: Any
) -> Iterator[Container]:
    """One that is set to run a script as root. A Dockerfile would copy each file three times."""
    container = client.containers.create(
        image, ["sh", script], entrypoint=[""], user="0", use_config_proxy=False, **options
    )
    try:
        yield container
    finally:
        with progress.step("Clearing up"):
            container.remove(force=True, v=True)


def run_script(container: Container, *, failure: str) -> None:
    """Wait for its end, and if it fails raise `failure` followed by its last words."""
    with closing(container.attach(stream=True)) as stream:
        container.start()
        output = b"".join(stream)
    if container.wait()["StatusCode"]:
        raise ImageBuildFailed(f"{failure}\n{output.decode(errors='replace')[-2000:].strip()}")


def archive_of(folder: Path) -> Iterator[bytes]:
    """A tar stream of a folder's contents, which is never whole in memory or on disk."""
    for path in sorted(folder.rglob("*")):
        status = path.stat()
        # Root's, since a rootless engine cannot unpack an owner outside its range of ids.
        member = tarfile.TarInfo(path.relative_to(folder).as_posix())
        member.mtime = int(status.st_mtime)
        # The builder's umask must not decide what the sandbox's user can read.
        member.mode = 0o755 if status.st_mode & 0o100 else 0o644
        if path.is_dir():
            member.type = tarfile.DIRTYPE
            yield member.tobuf()
            continue
        member.size = status.st_size
        yield member.tobuf()
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                yield chunk + bytes(-len(chunk) % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def was_built_from(tag: str, recipe: str) -> bool:
    try:
        with closing(connect()) as client:
            return bool(client.images.get(tag).labels.get(RECIPE_LABEL) == recipe)
    except (SandboxUnavailable, *ENGINE_ERRORS):
        return False
