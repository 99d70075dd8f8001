"""Sends a dataset to the filler (`sandbox/supervisor/filler.py`), over its container's stream."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from docker.models.images import Image
from docker.types import Mount

from sandbox import bootstrap
from sandbox.backends.docker.stream import AttachStream
from sandbox.backends.docker.walls import walls
from sandbox.channel import Broken, Channel, Lost, Reply, ShortText
from sandbox.datasets import Source
from sandbox.jobs import SandboxUnavailable
from sandbox.profiles import MIB, Limits, Profile
from sandbox.supervisor.filler import TARGET
from sandbox.supervisor.frames import Tag, frame, message

# After so many bytes, the filler writes them out and says whether all is well.
ROUND_BYTES = 128 * MIB
_ROUND_SECONDS = 900
_LOOK_SECONDS = 1
# What a file or a folder takes on a disk besides its bytes, at most.
_ENTRY_BYTES = 4096
_FILLER = Profile(limits=Limits(memory_mib=512, processes=8, workspace_mib=1, temporary_mib=1))
_PROBLEMS = {
    "damaged": "A stored file does not match its hash. Restore the console's files from a backup.",
    "full": "Docker's disk has no room for it. Free some space there.",
}


class _Settled(Reply):
    problem: ShortText


def filler_options(image: Image, volume: str, labels: dict[str, str]) -> dict[str, Any]:
    """A sandbox's walls, but for the cap on a file's size. The engine makes the volume with it."""
    return walls(_FILLER, image) | {
        "entrypoint": list(bootstrap.COMMAND),
        # A new volume is root's. So then are its files, and code could not change them even if
        # the mount were writable. This root has no capability.
        "user": "0:0",
        "ulimits": [],
        "mounts": [Mount(TARGET, volume, no_copy=True, labels=labels)],
    }


def fill(stream: AttachStream, source: Source, stop: threading.Event) -> None:
    """Return once all of it is on the disk and matches its hashes, or raise SandboxUnavailable."""
    channel, keep_watch = Channel(stream), _watch_on(stream, stop)

    def settle() -> None:
        channel.send(message(Tag.RUN, bytes_to_come=to_come))
        if problem := _Settled.parse(channel.receive(Tag.ENDED)[1]).problem:
            raise SandboxUnavailable(_PROBLEMS.get(problem, f"Docker's disk failed: {problem}."))
        channel.allow(_ROUND_SECONDS, keep_watch)

    entries = len(source.folders) + len(source.files)
    to_come = settled_at = sum(each.size for each in source.files) + entries * _ENTRY_BYTES
    try:
        channel.allow(_ROUND_SECONDS, keep_watch)
        program = bootstrap.sources(("frames", "link", "filler"))
        channel.send(frame(Tag.DATA, json.dumps(program).encode()))
        settle()
        for data, size in _frames(source):
            channel.send(data)
            to_come -= size
            if settled_at - to_come >= ROUND_BYTES:
                settled_at = to_come
                settle()
        settle()
    except Broken as error:
        cause = f"The container that wrote it was lost. {stream.last_words()}"
        raise SandboxUnavailable(cause.strip()) from error
    except OSError as error:
        raise SandboxUnavailable(
            "A stored file could not be read. Check the console's storage."
        ) from error


def _watch_on(stream: AttachStream, stop: threading.Event) -> Callable[[], None]:
    looked_at = time.monotonic()

    def keep_watch() -> None:
        nonlocal looked_at
        if stop.is_set():
            raise SandboxUnavailable("The copying was stopped.")
        # The engine keeps the stream open while it has input for a container that has ended.
        if (now := time.monotonic()) - looked_at >= _LOOK_SECONDS:
            looked_at = now
            if stream.has_ended():
                raise Lost

    return keep_watch


def _frames(source: Source) -> Iterator[tuple[bytes, int]]:
    """Each with the room that it takes on the disk."""
    for path in source.folders:
        yield message(Tag.PUT, path=path), _ENTRY_BYTES
    for file in source.files:
        yield message(Tag.PUT, path=file.path, size=file.size, sha256=file.sha256), _ENTRY_BYTES
        left = file.size
        for chunk in filter(None, source.chunks(file.sha256) if left else ()):
            if (left := left - len(chunk)) < 0:
                break
            yield frame(Tag.DATA, chunk), len(chunk)
        if left:
            raise SandboxUnavailable(_PROBLEMS["damaged"])
