"""What the runner asks of a backend."""

import pkgutil
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from sandbox.backends.background import BackgroundTasks
from sandbox.backends.registry import BACKENDS
from sandbox.container import Sandbox
from sandbox.datasets import Source
from sandbox.extras import MissingExtra
from sandbox.inventory import Inventory
from sandbox.jobs import FileStore, Image, Job, Outcome, SandboxUnavailable
from sandbox.profiles import Profile
from sandbox.selftest import Probe, take_inventory

CONSOLE_LABEL = "mayrun.console"
RUNNER_LABEL = "mayrun.runner"
SESSION_LABEL = "mayrun.session"
# The runner asks every few seconds, and each try may cost a pod or a session.
_RETRY_SECONDS = 30
_NO_DATASETS = "This backend cannot offer datasets."


class AnySandbox(Protocol):
    """A `Sandbox`, or one with its proxy for a run that is granted hosts."""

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
        """Returns at once, and leaves the removal to a background task."""


class AlreadyTaken(RuntimeError):
    """No sandbox serves two sessions."""


class WarmSandbox:
    """It can run nothing until it is assigned, and can be assigned only once."""

    def __init__(
        self, sandbox: Sandbox, profile: Profile, image_id: str, name_after: Callable[[str], None]
    ) -> None:
        self.profile, self.image_id = profile, image_id
        self._sandbox = sandbox
        self._name_after = name_after
        self._taken = threading.Lock()

    @property
    def usable(self) -> bool:
        return not self._taken.locked() and self._sandbox.usable

    def assign(self, session_id: str) -> Sandbox:
        """Returns at once, whether or not the libraries have finished loading."""
        if not self._taken.acquire(blocking=False):
            raise AlreadyTaken("This sandbox was assigned or closed already. Start another.")
        self._name_after(session_id)
        return self._sandbox

    def close(self) -> None:
        """Does nothing once a session has it."""
        if self._taken.acquire(blocking=False):
            self._sandbox.close()


@dataclass(frozen=True)
class Owner:
    """Whose sandboxes these are. A sweep touches no other console's."""

    console_id: str
    runner_id: str
    background: BackgroundTasks = field(default_factory=BackgroundTasks)
    # Set only by a flag on the command line.
    allows_local: bool = False
    data_folder: Path | None = None


class Backend(ABC):
    """Any method may raise SandboxUnavailable. Making one contacts nothing."""

    def __init__(self, owner: Owner) -> None:
        self.owner = owner
        self._packages: dict[str, tuple[str, ...]] = {}
        self._inventories: dict[str, Inventory | None] = {}
        self._failures: dict[Profile, tuple[float, SandboxUnavailable]] = {}

    @abstractmethod
    def image(self, profile: Profile) -> Image:
        """What approvals are bound to. It is asked every few seconds."""

    @abstractmethod
    def engine_id(self, profile: Profile) -> str:
        """Names what holds up the walls. A self-test counts only for its own engine."""

    @abstractmethod
    def self_test(self, profile: Profile, image_id: str) -> tuple[Probe, ...]: ...

    @abstractmethod
    def start(self, profile: Profile, image_id: str, session_id: str) -> Sandbox: ...

    @abstractmethod
    def sweep(self, live_runners: Collection[str]) -> int:
        """Remove this console's sandboxes whose runner is not live, and say how many."""

    def start_granted(
        self,
        profile: Profile,
        image_id: str,
        session_id: str,
        hosts: Collection[str],
        datasets: Mapping[str, str] | None = None,
    ) -> AnySandbox:
        """A fresh sandbox that reaches these hosts, for one run."""
        raise SandboxUnavailable("This backend cannot grant hosts.")

    def start_warm(self, profile: Profile, image_id: str) -> WarmSandbox:
        raise SandboxUnavailable("This backend starts a sandbox only for a session.")

    def start_with_datasets(
        self, profile: Profile, image_id: str, session_id: str, datasets: Mapping[str, str]
    ) -> Sandbox:
        """`datasets` has each one's version, by its name. Raises CopyMissing, and makes no copy."""
        raise SandboxUnavailable(_NO_DATASETS)

    def copy_dataset(
        self, image_id: str, version: str, load: Callable[[], Source], stop: threading.Event
    ) -> None:
        """Return once it has a whole copy. A runner asks for a version only once at a time."""
        raise SandboxUnavailable(_NO_DATASETS)

    def copied_datasets(self) -> set[str]:
        """The versions of which it has made a copy."""
        return set()

    def remove_dataset(self, version: str) -> None:
        """Sandboxes that have it go on reading it."""
        raise SandboxUnavailable(_NO_DATASETS)

    def inventory(self, profile: Profile, image_id: str) -> Inventory | None:
        """None where what is installed can change at any time, or could not be listed."""
        if "bound" not in profile.unkept and self._inventories.get(image_id) is None:
            self._inventories[image_id] = take_inventory(self.start, profile, image_id)
        return self._inventories.get(image_id)

    def _with_packages(self, profile: Profile, image_id: str) -> Image:
        """The first call for an image starts a sandbox, to ask what is installed."""
        if image_id not in self._packages:
            with closing(self.start(profile, image_id, "package-list")) as sandbox:
                self._packages[image_id] = sandbox.packages
        return Image(image_id, self._packages[image_id])

    @contextmanager
    def _pausing_after_failure(self, profile: Profile) -> Iterator[None]:
        if (last := self._failures.get(profile)) and time.monotonic() < last[0]:
            raise last[1].with_traceback(None)
        try:
            yield
        except SandboxUnavailable as error:
            self._failures[profile] = (time.monotonic() + _RETRY_SECONDS, error)
            raise


class Backends:
    """One of each, made when a profile first needs it."""

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._made: dict[str, Backend] = {}
        self._lock = threading.Lock()
        # Apart, so that a platform whose removals hang holds up no other's starts.
        own = {name: BackgroundTasks(owner.background) for name in BACKENDS}
        self._background = {name: own[BACKENDS[name].shares_engine_with or name] for name in own}

    def of(self, profile: Profile) -> Backend:
        """Raises SandboxUnavailable if its libraries are not installed."""
        name = profile.backend
        with self._lock:
            if name not in self._made:
                try:
                    with BACKENDS[name].needing_extra():
                        make = pkgutil.resolve_name(BACKENDS[name].implementation)
                except MissingExtra as error:
                    raise SandboxUnavailable(str(error)) from error
                self._made[name] = make(replace(self._owner, background=self._background[name]))
            return self._made[name]

    def wait_for_room(self, profile: Profile, *, leaving: int) -> None:
        """Return once all but that many of those closed on the profile's platform are gone."""
        self._background[profile.backend].wait(at_most=leaving)

    def wait_for_removals(self) -> None:
        """Return once every sandbox closed so far is gone."""
        self._owner.background.wait(at_most=0)
