"""Runs the host's programs that a build needs."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path


class ImageBuildFailed(Exception):
    """The message gives the cause and the next step."""


def run_tool(
    command: Sequence[str | Path], *, failure: str, env: Mapping[str, str] | None = None
) -> bytes:
    """Return the program's output, or raise `failure` followed by its last words."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=env)
    if done.returncode:
        raise ImageBuildFailed(f"{failure}\n{done.stderr.decode(errors='replace')[-2000:].strip()}")
    return done.stdout
