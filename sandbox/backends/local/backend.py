"""Code as a child process of the runner. Only a flag on the command line allows it."""

import os
import pwd
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sandbox import bootstrap
from sandbox.backends.background import LAST_WORDS_BYTES, BackgroundTasks, SocketStream
from sandbox.backends.containerless import ContainerlessBackend, ContainerlessSandbox
from sandbox.backends.local.description import LocalSettings
from sandbox.jobs import SandboxUnavailable
from sandbox.profiles import Profile
from sandbox.selftest import Probe

_QUESTIONS = """
facts["gains_privileges"] = "NoNewPrivs:\\t1" not in pathlib.Path("/proc/self/status").read_text()
if folder := {folder!r}:
    facts["reached"] = any(os.access(folder, mode) for mode in (os.R_OK, os.W_OK, os.X_OK))
"""


class LocalBackend(ContainerlessBackend):
    def place(self, profile: Profile) -> str:
        if not self.owner.allows_local:
            raise SandboxUnavailable(
                f"The profile {profile.name} would run code with no sandbox. Only a runner "
                "started with `--allow-local` does that."
            )
        if sys.platform != "linux":
            raise SandboxUnavailable("The local backend needs Linux.")
        return f"local:{_python(profile)}"

    def engine_id(self, profile: Profile) -> str:
        return f"local:{socket.gethostname()}:{os.geteuid()}"

    def start(self, profile: Profile, image_id: str, session_id: str) -> ContainerlessSandbox:
        if image_id != self.place(profile):
            raise SandboxUnavailable("This runner has another Python than the one approved.")
        python, user = _python(profile), _user_to_become(profile)
        prefix = f"{self._folder_prefix}{self.owner.runner_id}."
        try:
            stream = ChildStream(python, user, prefix, self.owner.background)
        except OSError as error:
            raise SandboxUnavailable(
                f"{python} did not start: {error.strerror}. As `python` in the profile's [local] "
                "table, name one that its user may run."
            ) from error
        return ContainerlessSandbox(stream, profile.limits)

    def probe(self, profile: Profile, image_id: str) -> Iterator[Probe]:
        folder = self.owner.data_folder if _settings(profile).has_separate_user else None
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


def _settings(profile: Profile) -> LocalSettings:
    return profile.settings or LocalSettings()


def _python(profile: Profile) -> str:
    return _settings(profile).python or sys.executable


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


_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_CLEAR_UP_SECONDS = 60


class ChildStream(SocketStream):
    def __init__(
        self,
        python: str,
        user: pwd.struct_passwd | None,
        folder_prefix: str,
        background: BackgroundTasks,
    ) -> None:
        path = dict.fromkeys((str(Path(python).parent), *_SYSTEM_PATH))
        identity: dict[str, Any] = (
            {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if user else {}
        )
        with ExitStack() as undo:
            self._log = undo.enter_context(tempfile.TemporaryFile())
            ours, theirs = socket.socketpair()
            super().__init__(undo.enter_context(ours), background)
            with theirs:
                self._process = subprocess.Popen(
                    [python, *bootstrap.COMMAND[1:], folder_prefix],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=self._log,
                    cwd="/",
                    env={"PATH": os.pathsep.join(path), "TMPDIR": tempfile.gettempdir()},
                    # Out of reach of the terminal and its Ctrl-C, so that it can clear up.
                    start_new_session=True,
                    **identity,
                )
            undo.pop_all()

    def _clear_up(self) -> None:
        """At the hang-up the child ends all its descendants, and removes its folder."""
        with self._socket, self._log:
            try:
                self._process.wait(_CLEAR_UP_SECONDS)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - LAST_WORDS_BYTES))
            self._errors = self._log.read(LAST_WORDS_BYTES).strip()
