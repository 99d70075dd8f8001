"""What the host tells the supervisor once, at the start."""

from __future__ import annotations

from typing import NamedTuple


class Settings(NamedTuple):
    workspace: str
    home: str
    # Holds the blocks and the start-up hooks.
    kit: str
    # Emptied after each run, with `home` and `kit`.
    temporary: list[str]
    hooks: str
    pip: str
    threads: int
    output_bytes: int
    file_bytes: int
    workspace_bytes: int
    files: int
    path_bytes: int
