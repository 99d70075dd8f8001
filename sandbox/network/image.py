"""The proxy's image: Squid from Debian's packages. It needs no registry, and runs no build step."""

import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import docker.errors

from sandbox.bootstrap import USER_ID
from sandbox.engine import ENGINE_ERRORS, connect, unavailable
from sandbox.image import ImageBuildFailed, debian
from sandbox.image.build import RECIPE_LABEL, Report
from sandbox.jobs import SandboxUnavailable
from sandbox.network.settings import DEFAULT_PROXY_IMAGE

PACKAGES = ("squid", "dash", "libc-bin", "base-passwd")

_RECIPE = " ".join((debian.SUITE, *PACKAGES))
_DOCKERFILE = f"""FROM scratch
ADD base.tar /
USER {USER_ID}:{USER_ID}
LABEL {RECIPE_LABEL}="{_RECIPE}"
"""


def build_proxy_image(*, tag: str = DEFAULT_PROXY_IMAGE, report: Report) -> str:
    try:
        with (
            closing(connect(timeout=1800)) as client,
            tempfile.TemporaryDirectory(prefix="mayrun-image-") as folder,
        ):
            scratch = Path(folder)
            report(f"Fetching Squid from Debian {debian.SUITE}'s packages")
            architecture = client.version()["Arch"]
            debian.write_root_filesystem(
                scratch / "base.tar", architecture, scratch / "apt", PACKAGES
            )
            (scratch / "Dockerfile").write_text(_DOCKERFILE)
            with tarfile.open(scratch / "context.tar", "w") as writer:
                for name in ("base.tar", "Dockerfile"):
                    writer.add(scratch / name, name)
            report(f"Building {tag}")
            with (scratch / "context.tar").open("rb") as context:
                image, _ = client.images.build(
                    fileobj=context,
                    custom_context=True,
                    tag=tag,
                    network_mode="none",
                    use_config_proxy=False,
                    rm=True,
                    forcerm=True,
                )
    except docker.errors.APIError as error:
        raise ImageBuildFailed(str(unavailable(error))) from error
    except ENGINE_ERRORS as error:
        raise ImageBuildFailed(
            f"The build stopped: {error}. Check Docker and the free disk space."
        ) from error
    return str(image.id)


def proxy_image_is_current(tag: str = DEFAULT_PROXY_IMAGE) -> bool:
    try:
        with closing(connect()) as client:
            return bool(client.images.get(tag).labels.get(RECIPE_LABEL) == _RECIPE)
    except (SandboxUnavailable, *ENGINE_ERRORS):
        return False
