"""A sandbox whose Python blocks are cells of one ipykernel."""

import threading
from collections.abc import Callable
from dataclasses import replace

from sandbox import bootstrap
from sandbox.channel import Cell, Ended
from sandbox.container import Progress, Sandbox
from sandbox.jobs import CellResult, Ending, FileStore, Job, Outcome, Table

ONE_RUN = "On this runtime a sandbox serves one run, so no variable lasts to the next."
DID_NOT_OBEY = "The cell did not stop when it was interrupted, so the kernel was killed."
DIED = "The kernel died."

_MODULES = ("jupyter", "jupyter.freezer", "jupyter.process", "jupyter.main")
_INSIDE = ("", ".displays", ".shell", ".main")
_LOADER = """
def start(modules):
    import sys
    for name, source in modules:
        module = sys.modules[name] = type(sys)(name)
        exec(compile(source, name, "exec"), vars(module))
    # A workspace module may be named `sandbox`.
    for name, _ in modules:
        del sys.modules[name]
    module.main()
start({modules!r})
"""


class KernelSandbox(Sandbox):
    keeps_variables = True
    _reported: Cell | None = None

    def run(
        self,
        job: Job,
        files: FileStore,
        *,
        on_output: Callable[[bytes], None] | None = None,
        stop: threading.Event | None = None,
    ) -> Outcome:
        self._reported = None
        return self._with_cell(super().run(job, files, on_output=on_output, stop=stop))

    def _opening(self, *, preload: bool) -> bytes:
        inside = bootstrap.sources(("jupyter", *(f"jupyter.inside{name}" for name in _INSIDE)))
        return bootstrap.opening(
            self._limits,
            single_use=self.single_use,
            preload=False,
            more_modules=_MODULES,
            last_tier=-1,
            ipykernel=_LOADER.format(modules=inside),
            keeps_ipykernel=not self.single_use,
            tracks_opens=self._tracks_opens,
            has_own_datasets=self._has_own_datasets,
        )

    def _record(self, ended: Ended, timeout: int, progress: Progress) -> None:
        self._reported = ended.cell
        super()._record(ended, timeout, progress)

    def _with_cell(self, outcome: Outcome) -> Outcome:
        reported, notices = self._reported, list(outcome.notices)
        if self.single_use:
            notices.append(ONE_RUN)
        elif reported and not reported.alive:
            self.close()
            was_interrupted = outcome.ending in (Ending.TIMED_OUT, Ending.STOPPED)
            notices.append(DID_NOT_OBEY if was_interrupted else DIED)
        cell = CellResult(
            keeps_state=self.usable,
            is_complete=bool(reported and not reported.left_early and outcome.exit_code == 0),
            tables=tuple(Table(t.head, t.body) for t in reported.tables) if reported else (),
        )
        return replace(outcome, notices=tuple(notices), cell=cell)
