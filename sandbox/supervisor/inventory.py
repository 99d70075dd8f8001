"""Run in a sandbox as a block of code. It prints what the image offers, as one line of JSON."""

from __future__ import annotations

import inspect
import json
import os
import re
import sys
from importlib.metadata import distributions
from pathlib import Path

_NAME = re.compile(r"[\w.-]+")


def report(usual: list[str]) -> None:
    print(
        json.dumps(
            {
                "modules": _modules(),
                "commands": _names_in(os.get_exec_path()),
                "added": _added(usual),
            }
        )
    )


def _modules() -> list[str]:
    names = {*sys.builtin_module_names, *sys.modules}
    names.update(inspect.getmodulename(name) or name for name in _names_in(sys.path))
    # An editable install is found by a hook, and not in a folder.
    for package in distributions():
        names.update((package.read_text("top_level.txt") or "").split())
    return sorted(filter(str.isidentifier, names))


def _names_in(folders: list[str]) -> list[str]:
    return sorted({each.name for folder in folders for each in Path(folder).glob("*")})


def _added(usual: list[str]) -> list[str]:
    """The modules of each package that is not `usual`, and that no other one requires."""
    packages = list(distributions())
    required = {*usual} | {
        _canonical(requirement)
        for package in packages
        for requirement in package.requires or ()
        if "extra" not in requirement.partition(";")[2]
    }
    tops = {
        re.split("[/,]", line)[0]
        for package in packages
        if _canonical(package.metadata["Name"] or "") not in required
        for line in (package.read_text("RECORD") or "").splitlines()
    }
    names = {inspect.getmodulename(top) or top for top in tops}
    return sorted(name for name in names if name.isidentifier() and name[0] != "_")


def _canonical(requirement: str) -> str:
    name = _NAME.match(requirement)
    return re.sub(r"[_.]", "-", name[0].lower()) if name else ""
