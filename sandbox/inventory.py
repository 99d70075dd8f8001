"""What an image offers to code: its packages, their modules, and its commands."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from pydantic import BaseModel, ConfigDict

PACKAGES_NAMED = 50
_RECIPE = Path(__file__).parent / "image"


class Inventory(BaseModel):
    model_config = ConfigDict(frozen=True)

    # Top-level names, those of the standard library among them.
    modules: frozenset[str]
    commands: frozenset[str]
    # The modules of the packages that someone chose to add to the usual ones.
    added: frozenset[str]


@cache
def default_packages() -> tuple[str, ...]:
    """Those of the image that `mayrun image build` makes, as `name==version`."""
    return tuple(re.findall(r"(?m)^[\w.-]+==[^\s;]+", (_RECIPE / "requirements.txt").read_text()))


def main_packages(packages: Iterable[str]) -> list[str]:
    """The names worth telling a model, which those that only serve another package are not."""
    chosen = _chosen()
    serving = usual_names() - {*chosen} | {"ipykernel"}
    names = {package_name(package) for package in packages} - serving
    ordered = [*(name for name in chosen if name in names), *sorted(names - {*chosen})]
    more = len(ordered) - PACKAGES_NAMED
    return ordered[:PACKAGES_NAMED] + [f"and {more:,} more"] * (more > 0)


@cache
def usual_names() -> frozenset[str]:
    return frozenset(map(package_name, default_packages()))


def added_packages(packages: Iterable[str]) -> list[str]:
    """Those that the usual image does not have."""
    return [package for package in packages if package_name(package) not in usual_names()]


@cache
def _chosen() -> list[str]:
    lines = re.findall(r"(?m)^[\w.-]+", (_RECIPE / "requirements.in").read_text())
    return list(map(package_name, lines))


def package_name(package: str) -> str:
    return re.sub("[_.]", "-", re.split(r"[^\w.-]", package)[0].lower())
