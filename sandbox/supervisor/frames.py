"""The wire format that the host and the supervisor share: a tag, a length and a payload.

host                                  supervisor
SETTINGS                          ->
                                  <-  READY
REMOVE* (PUT DATA* | TOUCH)*      ->
RUN [STOP]                        ->
                                  <-  STARTED OUTPUT* [GAP OUTPUT*] ENDED
                                  <-  (GONE | ENTRY)* LISTED DATA*

The listing names only what differs from the workspace that the run began with. The DATA after it is
each content that this workspace did not hold, once, in the order of its first ENTRY. So a file
whose time alone differs travels as a TOUCH or an ENTRY, without its bytes.

DATA and OUTPUT carry raw bytes, and the rest JSON. A file travels in full chunks but for its last.
"""

import json
import struct
from enum import IntEnum

HEADER = struct.Struct("!BI")
CHUNK_BYTES = 256 * 1024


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


def frame(tag: Tag, payload: bytes = b"") -> bytes:
    return HEADER.pack(tag, len(payload)) + payload


def message(tag: Tag, **fields: object) -> bytes:
    return frame(tag, json.dumps(fields).encode())
