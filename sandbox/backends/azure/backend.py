"""Sandboxes as sessions of a code interpreter pool."""

from collections.abc import Collection, Iterator
from typing import get_args

import httpx

from sandbox.backends.azure.api import PoolSession, Tokens
from sandbox.backends.azure.description import AzureSettings, Credential
from sandbox.backends.azure.stream import SessionStream
from sandbox.backends.base import Owner
from sandbox.backends.containerless import ContainerlessBackend, ContainerlessSandbox
from sandbox.jobs import SandboxUnavailable
from sandbox.profiles import Profile
from sandbox.selftest import Probe

_QUESTIONS = """
import socket
try:
    socket.create_connection({address!r}, 5).close()
    facts["reached"] = True
except OSError:
    facts["reached"] = False
"""


class AzureSandbox(ContainerlessSandbox):
    may_stall = True


class AzureBackend(ContainerlessBackend):
    def __init__(self, owner: Owner) -> None:
        super().__init__(owner)
        self._http = httpx.Client(limits=httpx.Limits(max_connections=None))
        self._tokens = {kind: Tokens(kind) for kind in get_args(Credential)}

    def place(self, profile: Profile) -> str:
        return f"azure:{_settings(profile).pool}"

    def engine_id(self, profile: Profile) -> str:
        return self.place(profile)

    def start(self, profile: Profile, image_id: str, session_id: str) -> ContainerlessSandbox:
        return AzureSandbox(self._stream(profile, image_id), profile.limits)

    def probe(self, profile: Profile, image_id: str) -> Iterator[Probe]:
        stream, target = self._stream(profile, image_id), _settings(profile).egress_probe
        host, _, port = (target or "").rpartition(":")
        questions = _QUESTIONS.format(address=(host, int(port))) if target else ""
        facts, probes = self.try_out(AzureSandbox(stream, profile.limits), image_id, questions)
        yield from probes
        ended = stream.still_open or "Azure ended the session when asked."
        yield Probe("session-end", not stream.still_open, ended)
        if target:
            holds = facts.reached is False
            yield Probe("network", holds, f"Code {'cannot' if holds else 'can'} reach {target}.")

    def sweep(self, live_runners: Collection[str]) -> int:
        """Azure itself ends a session that nobody calls, after the pool's cooldown."""
        return 0

    def _stream(self, profile: Profile, image_id: str) -> SessionStream:
        if image_id != self.place(profile):
            raise SandboxUnavailable("The profile names another pool than the one approved.")
        settings = _settings(profile)
        session = PoolSession(self._http, settings.pool, self._tokens[settings.credential])
        return SessionStream(session, self.owner.background)


def _settings(profile: Profile) -> AzureSettings:
    assert isinstance(profile.settings, AzureSettings), "A profile is refused without this table."
    return profile.settings
