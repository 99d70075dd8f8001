"""The recipes. The sandbox's is a base, pinned wheels, and one step that has no network."""

import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import docker
from docker.utils import parse_repository_tag

from sandbox.bootstrap import USER_ID
from sandbox.engine import PACKAGES_LABEL
from sandbox.image import bases, debian, wheels
from sandbox.image.builder import (
    RECIPE_LABEL,
    ImageBuildFailed,
    archive_of,
    build_folder,
    building,
    container_for,
    run_script,
    was_built_from,
)
from sandbox.image.progress import Progress, Report
from sandbox.network.settings import DEFAULT_PROXY_IMAGE
from sandbox.profiles import DEFAULT_IMAGE

_FINISH = Path(__file__).with_name("finish.sh")
_FONTS = Path(__file__).with_name("fonts.py")
_SETTINGS = (
    "ENV PATH=/opt/mayrun/bin:/usr/local/bin:/usr/bin:/bin",
    f"USER {USER_ID}:{USER_ID}",
    'CMD ["python3"]',
)
_SQUID = ("squid", "dash", "libc-bin", "base-passwd")
_PROXY_RECIPE = " ".join((debian.SUITE, *_SQUID))
_PROXY_DOCKERFILE = f"""FROM scratch
ADD base.tar /
USER {USER_ID}:{USER_ID}
LABEL {RECIPE_LABEL}="{_PROXY_RECIPE}"
"""


def build_image(
    *,
    tag: str = DEFAULT_IMAGE,
    base: str = "auto",
    requirements: Path | None = None,
    report: Report,
) -> str:
    """Build and tag the image, and return its id. `base` is "auto", "debian" or an image's name."""
    if requirements and not requirements.is_file():
        raise ImageBuildFailed(f"There is no requirements file at {requirements}. Check the path.")
    progress = Progress(report)
    with building() as (client, scratch), ThreadPoolExecutor() as beside:
        platform = wheels.platform_of(client.version()["Arch"])
        gathered = beside.submit(_gather, scratch, platform, requirements, progress)
        with bases.made(client, base, scratch, progress) as base_id:
            image_id = _finish(client, base_id, scratch / "root", gathered.result(), tag, progress)
    progress.say(f"Built {tag}")
    return image_id


def image_is_current(tag: str = DEFAULT_IMAGE) -> bool:
    """Whether the image exists and was built from this version's recipe."""
    return was_built_from(tag, _recipe_hash())


def _recipe_hash() -> str:
    base = (bases.OFFICIAL, bases.CONTENTS, debian.SUITE, debian.PACKAGES)
    files = [file.read_text() for file in (bases.ADD_CONTENTS, wheels.PINS, _FINISH, _FONTS)]
    return hashlib.sha256(repr((base, wheels.LEFT_OUT, files, _SETTINGS)).encode()).hexdigest()


def _gather(scratch: Path, platform: str, extra: Path | None, progress: Progress) -> list[str]:
    """Lay out /opt/mayrun under `scratch`/root, and list its packages."""
    home = scratch / "root/opt/mayrun"
    site_packages = home / f"lib/python{wheels.PYTHON_VERSION}/site-packages"
    site_packages.mkdir(parents=True)
    shutil.copy(_FINISH, home)
    shutil.copy(_FONTS, site_packages / "mayrun_fonts.py")
    with progress.step("Fetching the Python packages"):
        return wheels.install(site_packages, platform, extra, scratch)


def _finish(
    client: docker.DockerClient,
    base_id: str,
    root: Path,
    packages: list[str],
    tag: str,
    progress: Progress,
) -> str:
    labels = {PACKAGES_LABEL: " ".join(packages), RECIPE_LABEL: _recipe_hash()}
    with container_for(
        client, base_id, "/opt/mayrun/finish.sh", progress, labels=labels, network_mode="none"
    ) as container:
        with progress.step(f"Copying {len(packages)} packages in"):
            container.put_archive("/", archive_of(root))
        with progress.step("Compiling them"):
            run_script(
                container,
                failure=f"The build failed. The base must have Python {wheels.PYTHON_VERSION}, "
                "a shell and glibc 2.36 or later.",
            )
        with progress.step(f"Saving {tag}"):
            return str(container.commit(*parse_repository_tag(tag), changes=list(_SETTINGS)).id)


def build_proxy_image(*, tag: str = DEFAULT_PROXY_IMAGE, report: Report) -> str:
    """Squid from Debian's packages. It needs no registry, and runs no build step."""
    progress = Progress(report)
    with building() as (client, scratch):
        (context := scratch / "context").mkdir()
        architecture = client.version()["Arch"]
        with progress.step(f"Fetching Squid from Debian {debian.SUITE}'s packages"):
            debian.write_root_filesystem(
                context / "base.tar", architecture, scratch / "apt", _SQUID
            )
        (context / "Dockerfile").write_text(_PROXY_DOCKERFILE)
        with progress.step(f"Building {tag}"):
            return build_folder(client, context, tag)


def proxy_image_is_current(tag: str = DEFAULT_PROXY_IMAGE) -> bool:
    return was_built_from(tag, _PROXY_RECIPE)
