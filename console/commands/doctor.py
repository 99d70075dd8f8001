import sys
import uuid

import click
from django.conf import settings
from django.utils import timezone

from approvals.actions import processes
from approvals.actions.checkpoints import STAMP_SECONDS
from approvals.audit import authority
from approvals.errors import Invalid
from approvals.models import ProfileVersion
from console.commands.terminal import working
from console.process.joining import console_id
from console.visible import visible
from mayrun_verify.stamps import TOLERANCE, in_utc, in_words
from sandbox.backends.base import Backends, Owner
from sandbox.jobs import SandboxUnavailable


@click.command()
@click.argument("name", metavar="[PROFILE]", required=False)
def doctor(name: str | None) -> None:
    """Check each profile's backend, or only PROFILE's, and probe its walls from inside.

    The result goes on the record. With no PROFILE, it also tries the time-stamping authority, if
    one is set. Exits 1 on any fault.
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
    if name is None and (settings.MAYRUN_STAMP_URL or settings.MAYRUN_STAMP_ROOT):
        healthy.append(examine_authority())
    sys.exit(0 if all(healthy) else 1)


def examine_authority() -> bool:
    click.echo("\nThe time-stamping authority")
    if not settings.MAYRUN_STAMP_URL:
        return _fault("MAYRUN_STAMP_ROOT is set, but nothing is stamped. Set MAYRUN_STAMP_URL too.")
    try:
        time = authority.ask("A trial by mayrun doctor\n", STAMP_SECONDS).time
    except authority.NotStamped as problem:
        return _fault(str(problem))
    if (behind := time - timezone.now()) > TOLERANCE:
        return _fault(
            f"The console's clock is {in_words(behind)} behind the authority's, so events will "
            "look backdated. Correct whichever is wrong."
        )
    click.echo(f"  {click.style('works', fg='green')}  It stamped a trial at {in_utc(time)}.")
    if not settings.MAYRUN_STAMP_ROOT:
        click.echo("  Its signature is not checked. Set MAYRUN_STAMP_ROOT to its root certificate.")
    return True


def _fault(cause: str) -> bool:
    click.echo(f"  {click.style('FAULT', fg='red')}  {visible(cause)}")
    return False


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
        return _fault(str(error))
    width = max(len(probe.wall) for probe in probes)
    for probe in probes:
        mark = click.style("holds", fg="green") if probe.holds else click.style("FAILS", fg="red")
        click.echo(f"  {mark}  {probe.wall:{width}}  {visible(probe.detail)}")
    for point, cause in version.profile.unkept.items():
        click.echo(f"  Not {point}. {cause}")
    return not processes.store_self_test(version, image, probes, engine, inventory).failed_walls
