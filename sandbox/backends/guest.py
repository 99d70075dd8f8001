"""What backends share whose supervisor is a guest on a machine, and not a container's PID 1."""

import hashlib
import io
import os
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import IO

from pydantic import BaseModel, ValidationError

from sandbox.backends.base import Backend, Owner
from sandbox.blocks import Block, Language
from sandbox.channel import Stream
from sandbox.container import Sandbox
from sandbox.jobs import FileStore, Image, ImageMissing, Job, Outcome, SandboxUnavailable
from sandbox.manifest import Entry, Manifest
from sandbox.profiles import DEFAULT_IMAGE, Limits, Profile
from sandbox.selftest import Probe

# The runner asks every few seconds, and each try may cost a session.
RETRY_SECONDS = 30.0
_TRIAL_BYTES = 64 * 1024
_OWN_VARIABLES = {"PATH", "HOME", "LANG", "TMPDIR"}
_TRIAL = """
import json, os, pathlib, platform
pathlib.Path("out.bin").write_bytes(pathlib.Path("in.bin").read_bytes()[::-1])
facts = dict(python=platform.python_version(), variables=sorted(os.environ))
{questions}
print(json.dumps(facts))
"""


class Facts(BaseModel):
    """What the trial program saw."""

    python: str
    variables: list[str]
    # The answer to a backend's own question, if it asked one.
    reached: bool | None = None
    gains_privileges: bool | None = None


class GuestSandbox(Sandbox):
    is_guest = True

    def __init__(self, stream: Stream, limits: Limits) -> None:
        self._last_words = stream.last_words
        try:
            super().__init__(stream, limits)
        except SandboxUnavailable as error:
            cause = stream.last_words() or "It needs Linux, and Python 3.9 or later."
            raise SandboxUnavailable(f"The supervisor did not start. {cause}") from error

    def run(
        self,
        job: Job,
        files: FileStore,
        *,
        on_output: Callable[[bytes], None] | None = None,
        stop: threading.Event | None = None,
    ) -> Outcome:
        outcome = super().run(job, files, on_output=on_output, stop=stop)
        if outcome.manifest is None and (cause := self._last_words()):
            return replace(outcome, notices=(*outcome.notices, cause))
        return outcome


class GuestBackend(Backend):
    def __init__(self, owner: Owner) -> None:
        super().__init__(owner)
        self._packages: dict[str, tuple[str, ...]] = {}
        self._failures: dict[str, tuple[float, str]] = {}

    @abstractmethod
    def place(self, profile: Profile) -> str:
        """Stands in the digest where an image's id would."""

    @abstractmethod
    def start(self, profile: Profile, image_id: str, session_id: str) -> GuestSandbox: ...

    @abstractmethod
    def probe(self, profile: Profile, image_id: str) -> Iterator[Probe]: ...

    def image(self, profile: Profile) -> Image:
        place = self.place(profile)
        if profile.image not in (DEFAULT_IMAGE, place):
            raise ImageMissing(f"The profile {profile.name} no longer runs on {profile.image}.")
        until, cause = self._failures.get(self._key(profile), (0, ""))
        if time.monotonic() < until:
            raise SandboxUnavailable(cause)
        if place not in self._packages:
            try:
                with closing(self.start(profile, place, "package-list")) as sandbox:
                    self._packages[place] = sandbox.packages
            except SandboxUnavailable as error:
                self._hold_off(profile, error)
                raise
        return Image(place, self._packages[place])

    def self_test(self, profile: Profile, image_id: str) -> tuple[Probe, ...]:
        try:
            return tuple(self.probe(profile, image_id))
        except SandboxUnavailable as error:
            self._hold_off(profile, error)
            raise

    def try_out(self, sandbox: Sandbox, image_id: str, questions: str) -> tuple[Facts, list[Probe]]:
        """Run one harmless program, whose `questions` add to `facts`, then end the sandbox."""
        files, contents = _Memory(), os.urandom(_TRIAL_BYTES)
        given = Manifest((Entry("in.bin", size=len(contents), sha256=files.save([contents])),))
        block = Block(Language.PYTHON, _TRIAL.format(questions=questions))
        try:
            outcome = sandbox.run(Job((block,), given, 60), files)
        finally:
            sandbox.close(wait=True)
        try:
            facts = Facts.model_validate_json(outcome.output)
        except ValidationError:
            said = (*outcome.notices, outcome.output[-300:].decode(errors="replace"))
            raise SandboxUnavailable(" ".join(("The self-test gave no answer.", *said))) from None
        self._packages[image_id] = sandbox.packages
        came_back = contents[::-1] in files.contents.values()
        moved = "went in, and another came out" if came_back else "did not come back whole"
        others = sorted(set(facts.variables) - _OWN_VARIABLES)
        return facts, [
            Probe("files", came_back, f"Python {facts.python} ran. A file {moved}."),
            Probe("environment", not others, f"Code sees {', '.join(others or facts.variables)}."),
        ]

    def _hold_off(self, profile: Profile, error: SandboxUnavailable) -> None:
        self._failures[self._key(profile)] = (time.monotonic() + RETRY_SECONDS, str(error))

    @staticmethod
    def _key(profile: Profile) -> str:
        return profile.model_dump_json(exclude={"image"})


class _Memory:
    def __init__(self) -> None:
        self.contents: dict[str, bytes] = {}

    def open(self, sha256: str) -> IO[bytes]:
        return io.BytesIO(self.contents[sha256])

    def save(self, chunks: Iterable[bytes]) -> str:
        data = b"".join(chunks)
        self.contents[sha256 := hashlib.sha256(data).hexdigest()] = data
        return sha256
