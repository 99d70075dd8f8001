"""Arguments that several commands take."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

import click

from approvals.actions import teams
from approvals.errors import Invalid, TooLarge
from approvals.models import Team, User
from approvals.queries.access import System
from approvals.text import fold_name

TEXT_FILE_BYTES = 4 * 1024 * 1024


def team_named(name: str) -> Team:
    if team := Team.objects.filter(name=fold_name(name)).first():
        return team
    known = ", ".join(Team.objects.values_list("name", flat=True))
    raise Invalid(f"There is no team {name!r}, only: {known}. Add it with `mayrun team add NAME`.")


def user_named(name: str) -> User:
    if user := User.objects.filter(name=fold_name(name)).first():
        return user
    raise Invalid(f"There is no user {name!r}. Add one with `mayrun user add NAME`.")


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > TEXT_FILE_BYTES:
            raise TooLarge(f"{path} is larger than {TEXT_FILE_BYTES >> 20} MiB, the limit.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Invalid(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


@contextmanager
def new_file(path: str) -> Iterator[BinaryIO]:
    """Only its owner can read it, and it is deleted unless it is written whole. - is stdout."""
    try:
        if path == "-":
            yield sys.stdout.buffer
            return
        Path(path).touch(mode=0o600, exist_ok=False)
        try:
            with Path(path).open("wb") as target:
                yield target
                target.flush()
                os.fsync(target.fileno())
        except BaseException:
            Path(path).unlink()
            raise
    except OSError as error:
        raise Invalid(f"{path} cannot be written: {error.strerror}.") from None


def _team_or_a_new_one(name: str) -> Team:
    if team := Team.objects.filter(name=fold_name(name)).first():
        return team
    team = teams.create(name, System.OPERATOR)
    click.echo(f"Created the team {team.name}, with the standard policy.", err=True)
    return team


LOCAL_WARNING = "WARNING: a local profile runs code on this machine, with no sandbox."
allow_local_option = click.option(
    "--allow-local",
    "allows_local",
    is_flag=True,
    help="Let local profiles run code on this machine with no sandbox. For throwaway machines.",
)
_team_option = partial(
    click.option, "--team", default=teams.DEFAULT_TEAM, show_default=True, metavar="NAME"
)
team_name_option = _team_option(help="The team.")
team_option = _team_option(help="The team.", callback=lambda *given: team_named(given[-1]))
new_team_option = _team_option(
    help="The team. It is created if it is new.",
    callback=lambda *given: _team_or_a_new_one(given[-1]),
)
