"""The recipes. The sandbox's is a base with Python, pinned wheels, and one offline step."""

import hashlib
import json
import shutil
import sys
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path

import docker
import docker.errors

from sandbox.bootstrap import USER_ID
from sandbox.engine import PACKAGES_LABEL
from sandbox.image import debian
from sandbox.image.builder import (
    RECIPE_LABEL,
    ImageBuildFailed,
    build_folder,
    building,
    run_tool,
    was_built_from,
)
from sandbox.network.settings import DEFAULT_PROXY_IMAGE
from sandbox.profiles import DEFAULT_IMAGE

OFFICIAL_BASE = "python:3.11-slim-bookworm"
PYTHON_VERSION = "3.11"  # the grammar that the policy parses

_HERE = Path(__file__).parent
_PINS = _HERE / "requirements.txt"
_FINISH = _HERE / "finish.sh"
_WHEEL_PLATFORMS = {"amd64": "x86_64-manylinux_2_36", "arm64": "aarch64-manylinux_2_36"}
_STEPS = """
COPY mayrun /opt/mayrun
RUN ["sh", "/opt/mayrun/finish.sh"]
ENV PATH=/opt/mayrun/bin:/usr/local/bin:/usr/bin:/bin
USER 65532:65532
"""
_SQUID = ("squid", "dash", "libc-bin", "base-passwd")
_PROXY_RECIPE = " ".join((debian.SUITE, *_SQUID))
_PROXY_DOCKERFILE = f"""FROM scratch
ADD base.tar /
USER {USER_ID}:{USER_ID}
LABEL {RECIPE_LABEL}="{_PROXY_RECIPE}"
"""

Report = Callable[[str], None]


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
    with building() as (client, scratch):
        try:
            return _build(client, scratch, tag, base, requirements, report)
        except docker.errors.BuildError as error:
            log = "".join(str(line.get("stream", "")) for line in error.build_log)
            raise ImageBuildFailed(
                f"The build failed: {error.msg}\nThe base must have Python {PYTHON_VERSION}, a "
                f"shell and glibc 2.36 or later.\n{log[-2000:]}"
            ) from error


def image_is_current(tag: str = DEFAULT_IMAGE) -> bool:
    """Whether the image exists and was built from this version's recipe."""
    return was_built_from(tag, _recipe_hash())


def _recipe_hash() -> str:
    parts = (OFFICIAL_BASE, debian.SUITE, debian.PACKAGES, _STEPS)
    return hashlib.sha256(
        repr((parts, _PINS.read_text(), _FINISH.read_text())).encode()
    ).hexdigest()


def _build(
    client: docker.DockerClient,
    scratch: Path,
    tag: str,
    base: str,
    requirements: Path | None,
    report: Report,
) -> str:
    architecture = client.version()["Arch"]
    if architecture not in _WHEEL_PLATFORMS:
        raise ImageBuildFailed(
            f"There are no pinned wheels for {architecture}. Name your own image in a profile."
        )
    context = scratch / "context"
    site_packages = context / f"mayrun/lib/python{PYTHON_VERSION}/site-packages"
    site_packages.mkdir(parents=True)
    shutil.copy(_FINISH, context / "mayrun")

    if base_image := _choose_base(client, base, report):
        start = f"FROM {base_image}\nUSER 0"
    else:
        report(f"Making a base from Debian {debian.SUITE}'s packages")
        debian.write_root_filesystem(context / "base.tar", architecture, scratch / "apt")
        start = "FROM scratch\nADD base.tar /"

    report("Fetching the pinned Python packages")
    packages = _install_wheels(site_packages, _WHEEL_PLATFORMS[architecture], requirements)
    labels = {PACKAGES_LABEL: " ".join(packages), RECIPE_LABEL: _recipe_hash()}
    label_step = " ".join(f"{name}={json.dumps(value)}" for name, value in labels.items())
    (context / "Dockerfile").write_text(f"{start}{_STEPS}LABEL {label_step}\n")

    report(f"Building {tag} with {len(packages)} packages, and compiling them")
    image = build_folder(client, context, tag)
    report(f"Built {tag} ({image.short_id})")
    return str(image.id)


def _choose_base(client: docker.DockerClient, base: str, report: Report) -> str | None:
    """The name of an image that the engine now has, or None for Debian's packages."""
    if base == "debian":
        return None
    name = OFFICIAL_BASE if base == "auto" else base
    try:
        try:
            client.images.get(name)
        except docker.errors.ImageNotFound:
            report(f"Pulling {name}")
            client.images.pull(name)
    except docker.errors.APIError as error:
        if base != "auto":
            raise ImageBuildFailed(
                f"The base {name} could not be pulled: {error.explanation}. "
                "Check its name, or use the base `debian`."
            ) from error
        report(f"{name} could not be pulled, so the base will come from Debian's packages")
        return None
    return name


def _install_wheels(target: Path, platform: str, extra: Path | None) -> list[str]:
    # Wheels only: building a source package would run its code on the host.
    run_tool(
        [
            # Neither a module nor uv's settings may come from the working directory.
            *(sys.executable, "-P", "-m", "uv", "--project", "/"),
            *("pip", "install", "--python", sys.executable),
            *("--target", target, "--python-version", PYTHON_VERSION),
            *("--python-platform", platform, "--only-binary", ":all:", "--requirement", _PINS),
            *(("--requirement", extra) if extra else ()),
        ],
        failure="The Python packages could not be fetched. Check the network, and that each "
        f"requirement has a wheel for Python {PYTHON_VERSION} and agrees with {_PINS}.",
    )
    # These scripts name the host's interpreter.
    shutil.rmtree(target / "bin", ignore_errors=True)
    found = distributions(path=[str(target)])
    return sorted(f"{package.name.lower()}=={package.version}" for package in found)


def build_proxy_image(*, tag: str = DEFAULT_PROXY_IMAGE, report: Report) -> str:
    """Squid from Debian's packages. It needs no registry, and runs no build step."""
    with building() as (client, scratch):
        report(f"Fetching Squid from Debian {debian.SUITE}'s packages")
        (context := scratch / "context").mkdir()
        architecture = client.version()["Arch"]
        debian.write_root_filesystem(context / "base.tar", architecture, scratch / "apt", _SQUID)
        (context / "Dockerfile").write_text(_PROXY_DOCKERFILE)
        report(f"Building {tag}")
        return str(build_folder(client, context, tag).id)


def proxy_image_is_current(tag: str = DEFAULT_PROXY_IMAGE) -> bool:
    return was_built_from(tag, _PROXY_RECIPE)
