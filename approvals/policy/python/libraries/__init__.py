"""What analysis knows of libraries. Each file here registers its rules, and is found by `load`."""

import importlib
import pkgutil

from approvals.policy.python.engine import names


def load() -> None:
    """A file that fails stops the analyser from loading, so it never runs with a rule missing."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    names.index()
