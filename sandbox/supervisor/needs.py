"""Reads from a block's text which fork server suits it."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from sandbox.supervisor.forked.wire import BARE, CHARTS, TABLES

_IMPORT = re.compile(r"(?:^|[;:])[ \t]*(from|import)[ \t]([\w., \t]*)", re.MULTILINE)
_BUILT_ON_NUMPY = {"numpy", "pandas", "scipy", "sklearn", "pyarrow", "statsmodels", "lightgbm"}
_DRAWING = {"matplotlib", "seaborn", "pylab", "mpl_toolkits"}
_DRAWING_WITH_PANDAS = re.compile(r"\.(?:plot|hist|boxplot)\b")

# Signs that code changes what a library would find while it loads, or looks at what is loaded.
_SETS_THE_SCENE = re.compile(
    r"environ(?!\.get\(|ment)|putenv|unsetenv|dotenv|setrlimit|sched_setaffinity|gevent|eventlet"
    r"|sys\.(?:modules|path|meta_path)|from sys import [^\n]{0,200}(?:path|modules)|exec\("
    r"|sys as |addsitedir|import_module|__import__|runpy|exec_module|load_module|(?<![\w.])eval\("
)
_SETS_UP_MATPLOTLIB = re.compile(
    r"use(?<!\wuse)(?<!style\.use)\((?![\"'][Aa]gg[\"'])|backend|matplotlibrc|stylelib|DEBUG"
    r"|chdir"
)


class Needs(NamedTuple):
    # The last tier that would spare it work.
    tier: int
    # Tiers whose libraries it would import anyway, so that waiting for them costs nothing.
    certain: frozenset[int] = frozenset()


def needs_of(code: str, folders: list[Path], home: Path) -> Needs:
    """`folders` are the writable ones that the block imports from, the workspace first."""
    names = _imported(code)
    libraries = [name for name in names if name in _BUILT_ON_NUMPY or name in _DRAWING]
    if not libraries or _SETS_THE_SCENE.search(code):
        return Needs(BARE)
    # A module of its own may set the scene for any library that has not loaded before it.
    own = [name for name in names if any(_is_module_in(folder, name) for folder in folders)]
    if own:
        earlier = {*names[: names.index(own[0])]}
        if not earlier >= {*libraries} or not earlier & {"pandas", "seaborn"}:
            return Needs(BARE)
        if not earlier & _DRAWING:
            return Needs(TABLES, frozenset({TABLES}))

    certain = {TABLES} if {"pandas", "seaborn"} & {*libraries} else set()
    draws = _DRAWING & {*libraries}
    if draws and ("pyplot" in code or draws & {"seaborn", "pylab"}):
        certain.add(CHARTS)
    if (draws or _DRAWING_WITH_PANDAS.search(code)) and not (
        _SETS_UP_MATPLOTLIB.search(code)
        or os.path.lexists(folders[0] / "matplotlibrc")
        or os.path.lexists(home / ".config/matplotlib")
    ):
        return Needs(CHARTS, frozenset(certain))
    return Needs(TABLES, frozenset(certain))


def _imported(code: str) -> list[str]:
    """Top-level names, in the order in which they first appear."""
    names = []
    for opening, rest in _IMPORT.findall(code):
        for clause in rest.split(",") if opening == "import" else [rest]:
            names += clause.replace(".", " ").split()[:1]
    return list(dict.fromkeys(names))


def _is_module_in(folder: Path, name: str) -> bool:
    return os.path.lexists(f"{folder}/{name}.py") or os.path.lexists(f"{folder}/{name}")
