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
    fork_server: str
    # The last tier of fork server that the limits leave room for, or -1 for none.
    last_tier: int
    # Whether to load libraries before any block asks for them.
    preload: bool
    # Has the kernel kill code before the supervisor, but after the fork servers.
    oom_score: int
    threads: int
    output_bytes: int
    file_bytes: int
    workspace_bytes: int
    files: int
    path_bytes: int
    # For TMPDIR, where /tmp is not the supervisor's to empty.
    own_tmp: str | None = None
    # The program that starts an ipykernel, and whether that may outlast a run.
    ipykernel: str = ""
    keeps_ipykernel: bool = False

    @property
    def is_containerless(self) -> bool:
        """Whether a link that code makes can lead to files that are not the sandbox's."""
        return self.own_tmp is not None
