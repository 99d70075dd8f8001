"""The base: Python 3.11 with the commands, locales, certificates and fonts of Debian's packages."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import docker
import docker.errors

from sandbox.image import debian
from sandbox.image.builder import ImageBuildFailed, build_folder, last_words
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

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")


@contextmanager
def made(
    client: docker.DockerClient, choice: str, scratch: Path, progress: Progress
) -> Iterator[str]:
    """Yields the id of an image with no name, which is removed unless another is built on it."""
    if name := _pull(client, choice, progress):
        with progress.step(f"Adding commands, locales and fonts to {name}"):
            image = _add_contents(client, name, choice == "auto", scratch, progress)
    else:
        with progress.step(f"Making a base from Debian {debian.SUITE}'s packages"):
            image = _from_packages(client, scratch)
    try:
        yield image
    except BaseException:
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


def _from_packages(client: docker.DockerClient, scratch: Path) -> str:
    root = scratch / "base.tar"
    packages = (*debian.PACKAGES, *CONTENTS)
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
    (context := scratch / "base").mkdir()
    command = ["sh", "-c", ADD_CONTENTS.read_text(), "sh", *CONTENTS]
    steps = [f"FROM {name}", "USER 0", "ARG MIRROR", f"RUN {json.dumps(command)}"]
    if is_official:
        # Debian's Python comes with no packages, and the two bases are to be alike.
        steps[-1:] += ["RUN rm -rf /usr/local/lib/python3.11/site-packages/* /usr/local/bin/wheel"]
    (context / "Dockerfile").write_text("\n".join(steps))
    # The engine keeps proxy settings, which may hold a password, out of the image's history.
    arguments = {
        variable: value
        for variable in _PROXY_VARIABLES
        if (value := os.environ.get(variable) or os.environ.get(variable.upper()))
    }
    if "MAYRUN_DEBIAN_MIRROR" in os.environ:
        arguments["MIRROR"] = debian.mirror()
    try:
        return build_folder(client, context, network="host", arguments=arguments)
    except docker.errors.BuildError as error:
        if is_official:
            raise ImageBuildFailed(f"{debian.NOT_FETCHED}\n{last_words(error)}") from error
        progress.say(f"{name} is used without them, because apt failed there:\n{last_words(error)}")
        (context / "Dockerfile").write_text("\n".join(steps[:2]))
        return build_folder(client, context)
