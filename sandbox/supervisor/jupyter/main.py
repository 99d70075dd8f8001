"""The supervisor's loop, with an ipykernel. The sandbox lasts no longer than that does."""

from __future__ import annotations

import json
from contextlib import suppress

from sandbox.supervisor import link, linux
from sandbox.supervisor.jupyter.cells import CellRun
from sandbox.supervisor.jupyter.process import IPyKernel
from sandbox.supervisor.main import Supervisor
from sandbox.supervisor.run import Run
from sandbox.supervisor.settings import Settings


def main() -> None:
    linux.protect_self()
    with suppress(link.HostGone):
        JupyterSupervisor(Settings(**json.loads(link.receive()[1]))).serve()


class JupyterSupervisor(Supervisor):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._ipykernel = IPyKernel(self._settings, self._kit)

    def _get_ready(self) -> None:
        super()._get_ready()
        if not self._ipykernel.outlasts_wait_for(link.INCOMING):
            raise link.HostGone

    def _new_run(self, timeout: int) -> Run:
        shared = (self._settings, self._kit, self._servers, self._child_exits, timeout)
        return CellRun(*shared, self._ipykernel)
