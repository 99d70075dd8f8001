"""Answers to `pip` in a sandbox, where nothing can be installed.

Models often begin with `pip install pandas`. That succeeds if the image has the package.
"""

from __future__ import annotations

import re
import sys


def main(packages: list[str]) -> int:
    command, *wanted = [word for word in sys.argv[1:] if not word.startswith("-")] or [""]
    if command in ("list", "freeze"):
        print(*packages, sep="\n")
        return 0
    installed = {_name(package): package for package in packages}
    wanted = [name for name in wanted if _name(name) != "pip"]
    missing = [name for name in wanted if _name(name) not in installed]
    if command in ("install", "show") and not missing:
        for name in wanted:
            print(f"Already installed: {installed[_name(name)]}")
        return 0
    if missing:
        print(f"Not installed: {', '.join(missing)}.", file=sys.stderr)
    names = ", ".join(installed) or "only the standard library"
    print(f"Installing is off in this sandbox. It has: {names}.", file=sys.stderr)
    return 1


def _name(requirement: str) -> str:
    return re.sub(r"[_.]", "-", re.split(r"[^\w.-]", requirement)[0]).lower()
