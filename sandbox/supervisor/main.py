"""The supervisor's loop. When it returns, the container ends."""

from __future__ import annotations

import json
import os
import select
import signal
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, zip_longest
from typing import Any

from sandbox.supervisor import link, linux, scratch, workspace
from sandbox.supervisor.frames import Settings, Tag, message
from sandbox.supervisor.run import Run, Step
from sandbox.supervisor.servers import ForkServers

_REST_SECONDS = 0.015
_EXAMPLES = 5
_EXAMPLE_LENGTH = 100


def main() -> None:
    linux.protect_self()
    with suppress(link.HostGone):
        Supervisor(Settings(**json.loads(link.receive()[1]))).serve()


class Supervisor:
    def __init__(self, settings: Settings) -> None:
        settings = settings._replace(oom_score=linux.oom_score_above_own(settings.oom_score))
        self._settings = settings
        self._packages = scratch.installed_packages()
        self._pristine = linux.inherited_state()
        self._child_exits, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        os.umask(0o022)
        self._servers = ForkServers(settings, self._packages)
        self._kit = scratch.Kit(settings, self._packages)
        self._workspace = workspace.Workspace(settings)
        self._leftovers = scratch.Leftovers(settings)
        os.chdir(settings.workspace)

    def serve(self) -> None:
        link.send(message(Tag.READY, packages=self._packages))
        while True:
            self._get_ready()
            self._run(**self._await_order())
            self._list()
            # On a busy machine, getting ready would take the core that carries the result home.
            select.select([link.INCOMING], [], [], _REST_SECONDS)
            # If this fails, the sandbox ends before it takes another run.
            self._leftovers.finish()

    def _get_ready(self) -> None:
        # If there is no room for these, the block that needs them says so.
        with suppress(OSError):
            self._kit.lay_out()
            scratch.seed_home(self._settings)

    def _await_order(self) -> Any:
        as_written = {}
        while True:
            self._servers.prepare_until_readable(link.INCOMING)
            tag, payload = link.receive()
            # A STOP that crossed with the end of its run needs nothing more.
            if tag is Tag.REMOVE:
                self._workspace.remove(**json.loads(payload))
            elif tag is Tag.PUT:
                self._workspace.put(**json.loads(payload))
            elif tag is Tag.TOUCH:
                self._workspace.touch(**json.loads(payload))
            elif tag is Tag.AS_WRITTEN:
                as_written = json.loads(payload)
            elif tag is Tag.RUN:
                return json.loads(payload) | as_written

    def _run(
        self,
        steps: list[list[str]],
        importable: list[str] | None,
        uploads: list[str],
        timeout: int,
        texts: Iterable[str | None] = (),
    ) -> None:
        oom_kills, refused_forks = linux.oom_kills(), linux.refused_forks()
        opens = self._workspace.opens
        opens.begin(self._resident())
        link.send(message(Tag.STARTED))
        run = self._new_run(timeout)
        rules = scratch.import_rules(self._settings, importable, uploads)
        blocks = [Step(*step)._replace(as_written=text) for step, text in zip_longest(steps, texts)]
        ending, exit_code = run.play(blocks, rules, opens.catch_up)
        opened, has_all_opened = opens.end(blocks[0].save_as if blocks else None)
        oom_kills = linux.oom_kills() - oom_kills
        # Fork servers that gave up their memory are no loss to the code.
        excused = 0 if exit_code == 128 + signal.SIGKILL else run.residents_lost
        ended = message(
            Tag.ENDED,
            ending=ending,
            exit_code=exit_code,
            oom_killed=oom_kills > excused,
            file_bytes=scratch.bytes_in_files(self._settings) if oom_kills else 0,
            forks_refused=linux.refused_forks() > refused_forks,
            has_all_opened=has_all_opened,
            **run.more_to_report(),
        )
        link.send_all([*opened, ended])

    def _resident(self) -> int | None:
        """A process of the code's that lasts from run to run."""
        return None

    def _new_run(self, timeout: int) -> Run:
        return Run(self._settings, self._kit, self._servers, self._child_exits, timeout)

    def _list(self) -> None:
        reusable = not self._servers.spoiled and linux.inherited_state() == self._pristine
        dropped: list[str] = []
        try:
            dropped = self._leftovers.drop()
        except (OSError, RecursionError):
            reusable = False
        listing = self._workspace.new_listing()
        changes: list[bytes] = []
        contents: Iterable[bytes] = ()
        refusal = None
        try:
            listing.take()
            changes, contents = self._workspace.catch_up(listing)
        except workspace.Uncollectable as error:
            refusal = {"limit": error.limit, "path": _shorten(error.path)}
        listed = message(
            Tag.LISTED,
            refusal=refusal,
            removed=_sample(listing.removed),
            dropped=_sample(dropped),
            # Two names for one file would behave unlike the two files of the manifest.
            reusable=reusable and not listing.has_hard_links,
        )
        link.send_all(chain(changes, [listed], contents))


def _sample(paths: list[str]) -> dict[str, object]:
    return {"count": len(paths), "examples": [_shorten(path) for path in sorted(paths)[:_EXAMPLES]]}


def _shorten(path: str) -> str:
    return workspace.printable(path)[:_EXAMPLE_LENGTH]
