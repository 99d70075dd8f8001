"""What a build calls on: the host's programs, and the engine's builder, which gets no network."""

import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import docker
import docker.errors
from docker.credentials.errors import StoreError
from docker.models.images import Image

from sandbox.engine import ENGINE_ERRORS, connect, unavailable
from sandbox.jobs import SandboxUnavailable


class ImageBuildFailed(Exception):
    """The message gives the cause and the next step."""


def run_tool(
    command: Sequence[str | Path], *, failure: str, env: Mapping[str, str] | None = None
) -> bytes:
    """Return the program's output, or raise `failure` followed by its last words."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=env)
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


def build_folder(client: docker.DockerClient, context: Path, tag: str) -> Image:
    with tempfile.TemporaryFile(dir=context.parent) as archive:
        with tarfile.open(fileobj=archive, mode="w") as writer:
            writer.add(context, ".", filter=_impersonal)
        archive.seek(0)
        image, _ = client.images.build(
            fileobj=archive,
            custom_context=True,
            tag=tag,
            network_mode="none",
            use_config_proxy=False,
            rm=True,
            forcerm=True,
        )
    return image


def was_built_from(tag: str, recipe: str) -> bool:
    try:
        with closing(connect()) as client:
            return bool(client.images.get(tag).labels.get(RECIPE_LABEL) == recipe)
    except (SandboxUnavailable, *ENGINE_ERRORS):
        return False


def _impersonal(member: tarfile.TarInfo) -> tarfile.TarInfo:
    # The builder's umask must not decide what the sandbox's user can read.
    member.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
    # A rootless engine cannot unpack a file whose owner is outside its range of ids.
    member.uid = member.gid = 0
    return member
