"""The wire format that the host and the supervisor share: a tag, a length and a payload.

host                                  supervisor
SETTINGS                          ->
                                  <-  READY
REMOVE* (PUT DATA* | TOUCH)*      ->
[AS_WRITTEN] RUN [STOP]           ->
                                  <-  STARTED OUTPUT* [GAP OUTPUT*] OPENED* ENDED
                                  <-  (GONE | ENTRY)* LISTED DATA*

The listing names only what differs from the workspace that the run began with. The DATA after it is
each content that this workspace did not hold, once, in the order of its first ENTRY. So a file
whose time alone differs travels as a TOUCH or an ENTRY, without its bytes.

AS_WRITTEN has the model's own text of each block that RUN has in translation.

OPENED names files that the run began with and opened, with a NUL between one path and the next.

DATA, OUTPUT and OPENED carry raw bytes, and the rest JSON. A file travels in full chunks but for
its last.
"""

from __future__ import annotations

import json
import struct
from enum import IntEnum
from typing import NamedTuple

HEADER = struct.Struct("!BI")
CHUNK_BYTES = 256 * 1024
# How many opened files are named for one run.
MOST_OPENED = 10_000
# The volumes under a sandbox's overlays are mounted here, where only root may enter.
LAYERS = "/mayrun-layers"


class Tag(IntEnum):
    SETTINGS = 1
    READY = 2
    REMOVE = 3
    PUT = 4
    DATA = 5
    RUN = 6
    STOP = 7
    OUTPUT = 8
    GAP = 9
    ENDED = 10
    ENTRY = 11
    LISTED = 12
    GONE = 13
    STARTED = 14
    TOUCH = 15
    AS_WRITTEN = 16
    OPENED = 17


def frame(tag: Tag, payload: bytes = b"") -> bytes:
    return HEADER.pack(tag, len(payload)) + payload


def message(tag: Tag, **fields: object) -> bytes:
    return frame(tag, json.dumps(fields).encode())


class Settings(NamedTuple):
    """What the host tells the supervisor once, at the start."""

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
    # Whether to note the files that a run opens, and whether its datasets' mounts are its alone.
    tracks_opens: bool = False
    has_own_datasets: bool = False

    @property
    def is_containerless(self) -> bool:
        """Whether a link that code makes can lead to files that are not the sandbox's."""
        return self.own_tmp is not None
