"""The proxy's image: Squid from Debian's packages. It needs no registry, and runs no build step."""

from sandbox.bootstrap import USER_ID
from sandbox.image import debian
from sandbox.image.build import Report
from sandbox.image.builder import RECIPE_LABEL, build_folder, building, was_built_from
from sandbox.network.settings import DEFAULT_PROXY_IMAGE

PACKAGES = ("squid", "dash", "libc-bin", "base-passwd")

_RECIPE = " ".join((debian.SUITE, *PACKAGES))
_DOCKERFILE = f"""FROM scratch
ADD base.tar /
USER {USER_ID}:{USER_ID}
LABEL {RECIPE_LABEL}="{_RECIPE}"
"""


def build_proxy_image(*, tag: str = DEFAULT_PROXY_IMAGE, report: Report) -> str:
    with building() as (client, scratch):
        report(f"Fetching Squid from Debian {debian.SUITE}'s packages")
        (context := scratch / "context").mkdir()
        architecture = client.version()["Arch"]
        debian.write_root_filesystem(context / "base.tar", architecture, scratch / "apt", PACKAGES)
        (context / "Dockerfile").write_text(_DOCKERFILE)
        report(f"Building {tag}")
        return str(build_folder(client, context, tag).id)


def proxy_image_is_current(tag: str = DEFAULT_PROXY_IMAGE) -> bool:
    return was_built_from(tag, _RECIPE)
