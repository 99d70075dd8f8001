import sys
import uuid

import click
from django.conf import settings

from approvals.actions import runners
from approvals.models import ProfileVersion
from console.process.joining import console_id
from console.visible import visible
from sandbox.backends.base import Owner
from sandbox.backends.registry import Backends
from sandbox.jobs import SandboxUnavailable


@click.command()
def doctor() -> None:
    """Check Docker and the image, and probe each wall from inside a sandbox.

    The result goes on the record. Exits 1 if any profile has a fault.
    """
    click.echo(f"Data folder: {settings.MAYRUN_DATA}")
    # Under a label of its own, so that a running console's sweep leaves the probe alone.
    backends = Backends(Owner(f"{console_id()}-doctor", str(uuid.uuid4())))
    healthy = [_examine(v, backends) for v in ProfileVersion.objects.filter(is_current=True)]
    sys.exit(0 if all(healthy) else 1)


def _examine(version: ProfileVersion, backends: Backends) -> bool:
    backend = backends.of(version.profile)
    click.echo(f"\nProfile {version.name}, image {version.profile.image}")
    try:
        image = backend.image(version.profile)
        engine = backend.engine_id(version.profile)
        probes = backend.self_test(version.profile, image.id)
    except SandboxUnavailable as error:
        click.echo(f"  {click.style('FAULT', fg='red')}  {error}")
        return False
    width = max(len(probe.wall) for probe in probes)
    for probe in probes:
        mark = click.style("holds", fg="green") if probe.holds else click.style("FAILS", fg="red")
        click.echo(f"  {mark}  {probe.wall:{width}}  {visible(probe.detail)}")
    return not runners.store_self_test(version, image, probes, engine).failed_walls
