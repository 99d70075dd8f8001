"""What backends share whose supervisor is a plain process, and not a container's PID 1."""

import hashlib
import io
import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import IO

from pydantic import BaseModel, ValidationError

from sandbox.backends.base import Backend
from sandbox.blocks import Block, Language
from sandbox.channel import Stream
from sandbox.container import Progress, Sandbox
from sandbox.jobs import Image, ImageMissing, Job, SandboxUnavailable
from sandbox.manifest import Entry, Manifest
from sandbox.profiles import DEFAULT_IMAGE, Limits, Profile
from sandbox.selftest import Probe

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


class ContainerlessSandbox(Sandbox):
    is_containerless = True

    def __init__(self, stream: Stream, limits: Limits) -> None:
        try:
            super().__init__(stream, limits)
        except SandboxUnavailable as error:
            cause = stream.last_words() or "It needs Linux, and Python 3.9 or later."
            raise SandboxUnavailable(f"The supervisor did not start. {cause}") from error

    def _add_cause(self, progress: Progress) -> None:
        if progress.manifest is None and (cause := self._stream.last_words()):
            progress.notices.append(cause)


class ContainerlessBackend(Backend):
    @abstractmethod
    def place(self, profile: Profile) -> str:
        """Stands in the digest where an image's id would."""

    @abstractmethod
    def probe(self, profile: Profile, image_id: str) -> Iterator[Probe]: ...

    def image(self, profile: Profile) -> Image:
        place = self.place(profile)
        if profile.image not in (DEFAULT_IMAGE, place):
            raise ImageMissing(f"The profile {profile.name} no longer runs on {profile.image}.")
        with self._pausing_after_failure(profile.model_copy(update={"image": place})):
            return self._with_packages(profile, place)

    def self_test(self, profile: Profile, image_id: str) -> tuple[Probe, ...]:
        with self._pausing_after_failure(profile.model_copy(update={"image": image_id})):
            return tuple(self.probe(profile, image_id))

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


class _Memory:
    def __init__(self) -> None:
        self.contents: dict[str, bytes] = {}

    def open(self, sha256: str) -> IO[bytes]:
        return io.BytesIO(self.contents[sha256])

    def save(self, chunks: Iterable[bytes]) -> str:
        data = b"".join(chunks)
        self.contents[sha256 := hashlib.sha256(data).hexdigest()] = data
        return sha256
