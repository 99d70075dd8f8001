"""The base: Python 3.11 with the commands, locales, certificates and fonts of Debian's packages."""

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import docker
import docker.errors

from sandbox.image import debian
from sandbox.image.builder import ImageBuildFailed, archive_of, container_for, run_script
from sandbox.image.progress import Progress

OFFICIAL = "python:3.11-slim-bookworm"
# Both bases get these, whatever they already have.
CONTENTS = (
    *("bc", "bsdextrautils", "bzip2", "file", "jq", "mawk", "procps", "sqlite3", "tree"),
    *("unzip", "xz-utils", "zip"),
    *("ca-certificates", "locales-all", "media-types", "netbase", "tzdata"),
    *("libgomp1", "libstdc++6"),
    *("fonts-liberation2", "fonts-noto-core", "fonts-symbola", "fonts-unifont"),
    "fonts-wqy-microhei",
)
ADD_CONTENTS = Path(__file__).with_name("add_contents.sh")

# pip, setuptools and wheel. Debian's Python comes with none, and the two bases are to be alike.
_DROP_OWN_PACKAGES = "cd /usr/local && rm -rf lib/python3.11/site-packages/* bin/pip* bin/wheel"
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")


@contextmanager
def made(
    client: docker.DockerClient, choice: str, scratch: Path, progress: Progress
) -> Iterator[str]:
    """Yields an image to build on. If that build fails, nothing made here is left behind."""
    name = _pull(client, choice, progress)
    try:
        if name:
            image = _add_contents(client, name, choice == "auto", scratch, progress)
        else:
            image = _from_packages(client, scratch, progress)
    except ImageBuildFailed as error:
        if choice in ("auto", "debian"):
            raise
        # The user's own may have no apt, or be all that a machine with no mirror has.
        progress.say(f"{choice} is used as it is, with nothing added. {error}")
        image = choice
    try:
        yield image
    except BaseException:
        if image != choice:
            with suppress(docker.errors.APIError):
                client.images.remove(image)
        raise


def _pull(client: docker.DockerClient, choice: str, progress: Progress) -> str | None:
    """The name of an image that the engine now has, or None for Debian's packages."""
    if choice == "debian":
        return None
    name = OFFICIAL if choice == "auto" else choice
    try:
        try:
            client.images.get(name)
        except docker.errors.ImageNotFound:
            with progress.step(f"Pulling {name}"):
                client.images.pull(name)
    except docker.errors.APIError as error:
        if choice != "auto":
            raise ImageBuildFailed(
                f"The base {name} could not be pulled: {error.explanation}. "
                "Check its name, or use the base `debian`."
            ) from error
        progress.say(f"{name} could not be pulled, so the base will come from Debian's packages")
        return None
    return name


def _from_packages(client: docker.DockerClient, scratch: Path, progress: Progress) -> str:
    root = scratch / "base.tar"
    packages = (*debian.PACKAGES, *CONTENTS)
    with progress.step(f"Making a base from Debian {debian.SUITE}'s packages"):
        debian.write_root_filesystem(root, client.version()["Arch"], scratch / "apt", packages)
        answer = json.loads(client.api.import_image_from_file(str(root)).splitlines()[-1])
    root.unlink()
    if "error" in answer:
        raise ImageBuildFailed(f"Docker refused the base: {answer['error']}. Check its disk space.")
    return str(answer["status"])


def _add_contents(
    client: docker.DockerClient, name: str, is_official: bool, scratch: Path, progress: Progress
) -> str:
    """With the base's own apt, since the host may have none."""
    settings = {
        "packages": " ".join(CONTENTS),
        "mirror": debian.mirror() if "MAYRUN_DEBIAN_MIRROR" in os.environ else "",
        **{
            variable: value
            for variable in _PROXY_VARIABLES
            if (value := os.environ.get(variable) or os.environ.get(variable.upper()))
        },
    }
    # In the script, which deletes itself: an image keeps its container's environment and command,
    # and a mirror's or a proxy's address may hold a password.
    lines = [f"export {variable}={shlex.quote(value)}" for variable, value in settings.items()]
    lines.append(ADD_CONTENTS.read_text())
    if is_official:
        lines.append(_DROP_OWN_PACKAGES)
    (folder := scratch / "script").mkdir()
    (folder / "add.sh").write_text("\n".join(lines))
    with (
        container_for(client, name, "/add.sh", progress, network_mode="host") as container,
        progress.step(f"Adding commands, locales and fonts to {name}"),
    ):
        container.put_archive("/", archive_of(folder))
        run_script(container, failure=debian.NOT_FETCHED)
        return str(container.commit().id)
