"""A sandbox that was started ahead of need, and belongs to no session yet."""

import threading
from collections.abc import Callable

from sandbox.container import Sandbox
from sandbox.profiles import Profile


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
