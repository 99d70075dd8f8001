"""Code as a child process of the runner. Only a flag on the command line allows it."""

import os
import pwd
import shutil
import socket
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from sandbox.backends.guest import GuestBackend, GuestSandbox
from sandbox.backends.local.settings import LocalSettings
from sandbox.backends.local.stream import ChildStream
from sandbox.jobs import SandboxUnavailable
from sandbox.profiles import Profile
from sandbox.selftest import Probe

_QUESTIONS = """
facts["gains_privileges"] = "NoNewPrivs:\\t1" not in pathlib.Path("/proc/self/status").read_text()
if folder := {folder!r}:
    facts["reached"] = any(os.access(folder, mode) for mode in (os.R_OK, os.W_OK, os.X_OK))
"""


class LocalBackend(GuestBackend):
    unkept = {
        "contained": (
            "There is no sandbox. The code can reach the network, and whatever its user can on "
            "the runner's machine, with no limit on memory or CPU."
        ),
        "bound": "The approval does not cover that machine's programs, packages or other files.",
        "recorded": (
            "With no separate user, the code can read the console's keys and change its record."
        ),
    }

    @classmethod
    def unkept_under(cls, profile: Profile) -> Mapping[str, str]:
        is_apart = _has_separate_user(profile)
        return {key: why for key, why in cls.unkept.items() if key != "recorded" or not is_apart}

    def place(self, profile: Profile) -> str:
        self._ensure_allowed(profile)
        return f"local:{_python(profile)}"

    def engine_id(self, profile: Profile) -> str:
        return f"local:{socket.gethostname()}:{os.geteuid()}"

    def start(self, profile: Profile, image_id: str, session_id: str) -> GuestSandbox:
        if image_id != self.place(profile):
            raise SandboxUnavailable("This runner has another Python than the one approved.")
        python, user = _python(profile), _user_to_become(profile)
        prefix = f"{self._folder_prefix}{self.owner.runner_id}."
        try:
            stream = ChildStream(python, user, prefix, self.owner.chores)
        except OSError as error:
            raise SandboxUnavailable(
                f"{python} did not start: {error.strerror}. As `python` in the profile's [local] "
                "table, name one that its user may run."
            ) from error
        return GuestSandbox(stream, profile.limits)

    def probe(self, profile: Profile, image_id: str) -> Iterator[Probe]:
        folder = self.owner.data_folder if _has_separate_user(profile) else None
        questions = _QUESTIONS.format(folder=str(folder or ""))
        facts, probes = self.try_out(self.start(profile, image_id, "test"), image_id, questions)
        yield from probes
        holds = facts.gains_privileges is False
        effect = "gain nothing" if holds else "may gain privileges"
        yield Probe("no-new-privileges", holds, f"Setuid programs such as sudo {effect}.")
        if folder:
            holds = facts.reached is False
            may = "cannot" if holds else "can"
            yield Probe("console-data", holds, f"Its user {may} open the console's data folder.")

    def sweep(self, live_runners: Collection[str]) -> int:
        """A folder is left only if the process that clears up was killed."""
        orphans = [
            folder
            for folder in Path(tempfile.gettempdir()).glob(f"{self._folder_prefix}*")
            if folder.name.removeprefix(self._folder_prefix).partition(".")[0] not in live_runners
        ]
        for folder in orphans:
            shutil.rmtree(folder, ignore_errors=True)
        return len(orphans)

    @property
    def _folder_prefix(self) -> str:
        return f"mayrun.{self.owner.console_id}."

    def _ensure_allowed(self, profile: Profile) -> None:
        if not self.owner.allows_local:
            raise SandboxUnavailable(
                f"The profile {profile.name} would run code with no sandbox. Only a runner "
                "started with `--allow-local` does that."
            )
        if sys.platform != "linux":
            raise SandboxUnavailable("The local backend needs Linux.")


def _settings(profile: Profile) -> LocalSettings:
    return profile.local or LocalSettings()


def _python(profile: Profile) -> str:
    return _settings(profile).python or sys.executable


def _has_separate_user(profile: Profile) -> bool:
    return _settings(profile).user not in (None, "root")


def _user_to_become(profile: Profile) -> pwd.struct_passwd | None:
    name, is_root = _settings(profile).user, os.geteuid() == 0
    if name is None:
        if is_root:
            raise SandboxUnavailable(
                "The code would run as root. As `user` in the profile's [local] table, name a "
                'separate user, or "root" if you mean it.'
            )
        return None
    try:
        user = pwd.getpwnam(name)
    except KeyError:
        raise SandboxUnavailable(f"The runner's machine has no user {name}. Add it.") from None
    # Short of root, the capabilities that change users would be handed down to the code.
    if not is_root:
        raise SandboxUnavailable(f"To run code as {name}, start the runner as root.")
    return user
