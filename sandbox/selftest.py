"""Probes each wall from inside a real sandbox, so an engine that ignores a setting is found out."""

import io
from collections.abc import Callable, Collection, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import IO

from pydantic import TypeAdapter, ValidationError

from sandbox.blocks import Block, Language
from sandbox.bootstrap import source_of
from sandbox.container import Sandbox
from sandbox.inventory import Inventory, usual_names
from sandbox.jobs import Ending, Job, Outcome
from sandbox.manifest import Manifest
from sandbox.profiles import Profile

_HARMLESS = (
    *("network", "environment", "user", "capabilities", "no-new-privileges", "system-calls"),
    *("read-only-root", "host-mounts", "disk", "open-files", "cpu", "supervisor"),
)
# Walls and MiB of memory for each sandbox. Reaching the last wall of either may end it.
_TRIALS = (((*_HARMLESS, "memory"), 128), (("processes",), 1024))
WALLS = tuple(wall for walls, _ in _TRIALS for wall in walls)
# Where a backend offers datasets, the last trial has one of this name, and probes that too.
PROBED_DATASET, DATASETS_WALL = "self-test", "datasets"
# In place of that wall, where the engine refuses to mount one. It has the cause, and it holds.
NO_DATASETS = "no-datasets"

# Small enough to reach in a moment, and to do no harm where the wall is missing.
_TRIAL_LIMITS = {
    "cpus": 0.5,
    "processes": 24,
    "workspace_mib": 2,
    "temporary_mib": 2,
    "files": 100,
    "max_timeout": 60,
}
NO_ANSWER = "The probe gave no answer."


@dataclass(frozen=True)
class Probe:
    wall: str
    holds: bool
    detail: str


class NoFiles:
    def open(self, sha256: str) -> IO[bytes]:
        return io.BytesIO()

    def save(self, chunks: Iterable[bytes]) -> str:
        raise OSError("the self-test keeps no files")


_PROBE = TypeAdapter(Probe)


def probe_walls(
    start: Callable[[Profile, str, str], Sandbox],
    profile: Profile,
    image_id: str,
    leave_out: Collection[str] = (),
    start_with_dataset: Callable[[Profile, str, str], Sandbox] | None = None,
) -> tuple[Probe, ...]:
    """One probe for each of WALLS. Raises SandboxUnavailable if no sandbox starts."""
    probes: dict[str, Probe] = {}
    for listed, memory_mib in _TRIALS:
        if not (walls := tuple(wall for wall in listed if wall not in leave_out)):
            continue
        if start_with_dataset and listed is _TRIALS[-1][0]:
            start, walls = start_with_dataset, (DATASETS_WALL, *walls)
        limits = profile.limits.model_copy(update=_TRIAL_LIMITS | {"memory_mib": memory_mib})
        trial = profile.model_copy(update={"limits": limits})
        code = f"{source_of('probes')}\nreport({list(walls)!r}, {limits.model_dump()!r})\n"
        with closing(start(trial, image_id, "self-test")) as sandbox:
            outcome = sandbox.run(probe_job(code, limits.max_timeout), NoFiles())
        probes |= {wall: _judge(wall, outcome) for wall in walls}
    if sandbox.single_use:
        probes["supervisor"] = Probe("supervisor", True, "Each run has a fresh sandbox.")
    return tuple(probes.values())


def take_inventory(
    start: Callable[[Profile, str, str], Sandbox], profile: Profile, image_id: str
) -> Inventory | None:
    """None if the sandbox gave no whole answer. Nothing then counts as missing from the image."""
    code = f"{source_of('inventory')}\nreport({sorted(usual_names())!r})\n"
    job = probe_job(code, min(profile.limits.max_timeout, 60))
    with closing(start(profile, image_id, "inventory")) as sandbox:
        outcome = sandbox.run(job, NoFiles())
    try:
        return Inventory.model_validate_json(outcome.output.rstrip().rpartition(b"\n")[2])
    except ValidationError:
        return None


def probe_job(code: str, timeout: int) -> Job:
    return Job((Block(Language.PYTHON, code),), Manifest(), timeout)


def last_words(outcome: Outcome) -> str:
    return " ".join((*outcome.notices, outcome.output[-200:].decode(errors="replace")))


def _judge(wall: str, outcome: Outcome) -> Probe:
    for line in outcome.output.splitlines():
        with suppress(ValidationError):
            if (probe := _PROBE.validate_json(line)).wall == wall:
                return probe
    began = f'{{"wall": "{wall}"}}'.encode() in outcome.output
    if began and wall == "memory" and outcome.ending is Ending.OUT_OF_MEMORY:
        return Probe(wall, True, "A program was killed at a trial cap on memory.")
    if began and wall == "processes" and outcome.ending is Ending.UNKNOWN:
        return Probe(wall, True, "Too many processes ended the whole sandbox.")
    return Probe(wall, False, f"{NO_ANSWER} {last_words(outcome)}")
