"""Answers to `pip` in a sandbox, where nothing can be installed.

Models often begin with `pip install pandas`. That succeeds if the image has the package, in a
version that fits. An image need not have `packaging`, so versions are compared here.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence

_REQUIREMENT = re.compile(r"[\w.-]*(?:\[.*?\])?([^;]*)")
_CLAUSE = re.compile(r"(===?|[!~<>]=|[<>])v?(\d[\w.+*-]*)")
_VERSION = re.compile(r"(\d+(?:\.\d+)*)(?:[._-]?(dev|a|b|rc|post)\.?(\d*))?(?:\+.*)?")
_STAGES = ("dev", "a", "b", "rc", None, "post")


def main(packages: list[str]) -> int:
    command, *wanted = [word for word in sys.argv[1:] if not word.startswith("-")] or [""]
    if command in ("list", "freeze"):
        print(*packages, sep="\n")
        return 0
    installed = {_name(package): package for package in packages}
    wanted = [name for name in wanted if _name(name) != "pip"]
    missing = [name for name in wanted if _name(name) not in installed]
    unfit = [name for name in unmet(wanted, packages) if name not in missing]
    if command in ("install", "show") and not missing and not unfit:
        for name in wanted:
            print(f"Already installed: {installed[_name(name)]}")
        return 0
    for name in unfit:
        print(f"Not installed: {name}. There is {installed[_name(name)]}.", file=sys.stderr)
    if missing:
        print(f"Not installed: {', '.join(missing)}.", file=sys.stderr)
    names = ", ".join(installed) or "only the standard library"
    print(f"Installing is off in this sandbox. It has: {names}.", file=sys.stderr)
    return 1


def unmet(requirements: Sequence[str], packages: Sequence[str]) -> list[str]:
    """The policy asks this too, so the two agree on what an install would do."""
    versions = {_name(package): package.partition("==")[2] for package in packages}
    return [
        each
        for each in requirements
        if _name(each) != "pip"
        and not (_name(each) in versions and _fits(versions[_name(each)], each))
    ]


def _name(requirement: str) -> str:
    return re.sub(r"[_.]", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def _fits(version: str, requirement: str) -> bool:
    clauses = _REQUIREMENT.findall(re.sub(r"[\s()]", "", requirement).lower())[0]
    return all(_meets(version.lower(), clause) for clause in clauses.split(",") if clause)


def _meets(version: str, clause: str) -> bool:
    """False for a clause that it cannot read, such as a URL."""
    if not (parts := _CLAUSE.fullmatch(clause)):
        return False
    sign, bound = parts.groups()
    have, want = _VERSION.fullmatch(version), _VERSION.fullmatch(bound.removesuffix(".*"))
    if sign == "===" or not have or not want:
        return sign in ("==", "===") and version == bound
    ours, theirs, length = _order(have), _order(want), want[1].count(".") + 1
    if bound.endswith(".*"):
        ours, theirs = ours[:length], theirs[:length]
    return {
        "==": ours == theirs,
        "!=": ours != theirs,
        "<": ours < theirs,
        "<=": ours <= theirs,
        ">": ours > theirs,
        ">=": ours >= theirs,
        "~=": ours >= theirs and ours[: length - 1] == theirs[: length - 1],
    }[sign]


def _order(version: re.Match[str]) -> list[int]:
    numbers = [int(part) for part in version[1].split(".")]
    return [*numbers, *[0] * (8 - len(numbers)), _STAGES.index(version[2]), int(version[3] or 0)]
