from pathlib import Path

import click

from sandbox.image import ImageBuildFailed, build_image, image_is_current
from sandbox.jobs import SandboxUnavailable
from sandbox.profiles import DEFAULT_IMAGE


@click.group()
def image() -> None:
    """Build the sandbox image."""


@image.command()
@click.option("--tag", default=DEFAULT_IMAGE, show_default=True)
@click.option(
    "--base",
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
def build(tag: str, base: str, requirements: Path | None, if_missing: bool) -> None:
    """Build the image that code runs in."""
    try:
        if if_missing and image_is_current(tag):
            return
        image_id = build_image(tag=tag, base=base, requirements=requirements, report=click.echo)
    except (ImageBuildFailed, SandboxUnavailable) as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"{tag} is ready: {image_id}")
