import sys
import uuid

import click
from django.conf import settings

from approvals.actions import processes
from approvals.errors import Invalid
from approvals.models import ProfileVersion
from console.commands.terminal import working
from console.process.joining import console_id
from console.visible import visible
from sandbox.backends.base import Backends, Owner
from sandbox.jobs import SandboxUnavailable


@click.command()
@click.argument("name", metavar="[PROFILE]", required=False)
def doctor(name: str | None) -> None:
    """Check each profile's backend, or only PROFILE's, and probe its walls from inside.

    The result goes on the record. Exits 1 if any profile has a fault.
    """
    versions = [
        version
        for version in ProfileVersion.objects.filter(is_current=True)
        if name is None or version.name == name.lower()
    ]
    if not versions:
        raise Invalid(f"There is no profile named {name!r}. See `mayrun profile list`.")
    click.echo(f"Data folder: {settings.MAYRUN_DATA}")
    # Under a label of its own, so that a running console's sweep leaves the probe alone.
    # It runs nothing but Mayrun's own probes, so a local profile needs no flag.
    owner = Owner(
        f"{console_id()}-doctor",
        str(uuid.uuid4()),
        allows_local=True,
        data_folder=settings.MAYRUN_DATA,
    )
    backends = Backends(owner)
    healthy = [_examine(version, backends) for version in versions]
    sys.exit(0 if all(healthy) else 1)


def _examine(version: ProfileVersion, backends: Backends) -> bool:
    click.echo(f"\nProfile {version.name}, on {version.profile.runs_on}")
    try:
        backend = backends.of(version.profile)
        with working("  Probing its walls"):
            image = backend.image(version.profile)
            engine = backend.engine_id(version.profile)
            probes = backend.self_test(version.profile, image.id)
            inventory = backend.inventory(version.profile, image.id)
    except SandboxUnavailable as error:
        click.echo(f"  {click.style('FAULT', fg='red')}  {visible(str(error))}")
        return False
    width = max(len(probe.wall) for probe in probes)
    for probe in probes:
        mark = click.style("holds", fg="green") if probe.holds else click.style("FAILS", fg="red")
        click.echo(f"  {mark}  {probe.wall:{width}}  {visible(probe.detail)}")
    for point, cause in version.profile.unkept.items():
        click.echo(f"  Not {point}. {cause}")
    return not processes.store_self_test(version, image, probes, engine, inventory).failed_walls
