"""Programs that run in a pod, on the standard library of Python 3.9 or later."""

from functools import cache
from importlib.resources import files


@cache
def source_of(module: str) -> str:
    return files(__name__).joinpath(f"{module}.py").read_text("utf-8")
