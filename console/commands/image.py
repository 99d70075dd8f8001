from pathlib import Path

import click
from click.core import ParameterSource

from sandbox.image.build import (
    build_image,
    build_proxy_image,
    image_is_current,
    proxy_image_is_current,
)
from sandbox.image.builder import ImageBuildFailed
from sandbox.jobs import SandboxUnavailable
from sandbox.network.settings import DEFAULT_PROXY_IMAGE
from sandbox.profiles import DEFAULT_IMAGE


@click.group()
def image() -> None:
    """Build the images of the sandbox and its proxy."""


@image.command()
@click.option(
    "--tag",
    metavar="TAG",
    help=f"By default {DEFAULT_IMAGE}, or {DEFAULT_PROXY_IMAGE} with --proxy.",
)
@click.option(
    "--base",
    metavar="IMAGE|debian|auto",
    default="auto",
    show_default=True,
    envvar="MAYRUN_IMAGE_BASE",
    help="An image with Python 3.11; `debian` to bootstrap one from Debian's packages; "
    "or `auto`: the official Python image, and `debian` if it cannot be pulled.",
)
@click.option(
    "--requirements",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="More packages to install, in pip's format.",
)
@click.option("--if-missing", is_flag=True, help="Do nothing if the image is up to date.")
@click.option(
    "--proxy",
    is_flag=True,
    help="Build the image of the proxy for granted hosts instead, always from Debian's packages.",
)
def build(
    tag: str | None, base: str, requirements: Path | None, if_missing: bool, proxy: bool
) -> None:
    """Build the image that code runs in."""
    base_source = click.get_current_context().get_parameter_source("base")
    if proxy and (requirements or base_source is ParameterSource.COMMANDLINE):
        raise click.UsageError("--base and --requirements are for the sandbox's image only.")
    tag = tag or (DEFAULT_PROXY_IMAGE if proxy else DEFAULT_IMAGE)
    try:
        if if_missing and (proxy_image_is_current if proxy else image_is_current)(tag):
            return
        if proxy:
            image_id = build_proxy_image(tag=tag, report=click.echo)
        else:
            image_id = build_image(tag=tag, base=base, requirements=requirements, report=click.echo)
    except (ImageBuildFailed, SandboxUnavailable) as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"{tag} is ready: {image_id}")
