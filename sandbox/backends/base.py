"""What the runner asks of a backend."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Protocol

from sandbox.backends.chores import Chores
from sandbox.jobs import FileStore, Image, Job, Outcome, SandboxUnavailable
from sandbox.profiles import Profile
from sandbox.selftest import Probe
from sandbox.warm import WarmSandbox

CONSOLE_LABEL = "mayrun.console"
RUNNER_LABEL = "mayrun.runner"
SESSION_LABEL = "mayrun.session"


class AnySandbox(Protocol):
    """`sandbox.container.Sandbox` is one, for any backend that can carry a byte stream."""

    @property
    def usable(self) -> bool:
        """Whether it can take another run. Answers at once."""

    def run(
        self,
        job: Job,
        files: FileStore,
        *,
        on_output: Callable[[bytes], None] | None = None,
        stop: threading.Event | None = None,
    ) -> Outcome:
        """At most once, whatever fails."""

    def close(self) -> None:
        """Returns at once, and leaves the removal to the backend's chores."""


@dataclass(frozen=True)
class Owner:
    """Whose sandboxes these are. A sweep touches no other console's."""

    console_id: str
    runner_id: str
    chores: Chores = field(default_factory=Chores)
    # Set only by a flag on the command line.
    allows_local: bool = False
    data_folder: Path | None = None


class Backend(ABC):
    """Any method may raise SandboxUnavailable. Making one contacts nothing."""

    # Each point of the promise that it cannot keep, with a sentence for reviewers and receipts.
    unkept: ClassVar[Mapping[str, str]] = {}
    # Whether a runner leaves a profile's self-test until a session asks for the profile.
    is_tested_on_demand: ClassVar[bool] = False

    def __init__(self, owner: Owner) -> None:
        self.owner = owner

    @classmethod
    def unkept_under(cls, profile: Profile) -> Mapping[str, str]:
        return cls.unkept

    @abstractmethod
    def image(self, profile: Profile) -> Image:
        """What approvals are bound to. It is asked every few seconds."""

    @abstractmethod
    def engine_id(self, profile: Profile) -> str:
        """Names what holds up the walls. A self-test counts only for its own engine."""

    @abstractmethod
    def self_test(self, profile: Profile, image_id: str) -> tuple[Probe, ...]: ...

    @abstractmethod
    def start(self, profile: Profile, image_id: str, session_id: str) -> AnySandbox: ...

    @abstractmethod
    def sweep(self, live_runners: Collection[str]) -> int:
        """Remove this console's sandboxes whose runner is not live, and say how many."""

    def start_granted(
        self, profile: Profile, image_id: str, session_id: str, hosts: Collection[str]
    ) -> AnySandbox:
        """A fresh sandbox that reaches these hosts, for one run."""
        raise SandboxUnavailable("This backend cannot grant hosts.")

    def start_warm(self, profile: Profile, image_id: str) -> WarmSandbox:
        raise SandboxUnavailable("This backend starts a sandbox only for a session.")
