"""The self-test in a cluster, where the network plug-in and the kubelet each hold up a wall."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any

from sandbox.backends.kubernetes import in_pod
from sandbox.backends.kubernetes.sandbox import PodSandbox
from sandbox.backends.kubernetes.walls import SCRATCH, Role
from sandbox.bootstrap import source_of
from sandbox.jobs import Job, Outcome
from sandbox.profiles import Limits, Profile
from sandbox.selftest import NO_ANSWER, NoFiles, Probe, last_words, probe_job, probe_walls

Start = Callable[[Profile, str, str, Role], PodSandbox]

# The policy `self-test` in deploy/kubernetes/sandboxes names it too.
PORT = 7420

_TRIAL_SECONDS = 60
_SMALL = Limits(memory_mib=128, cpus=0.5, max_timeout=1800)


class _NoAnswer(Exception):
    pass


def probe_pods(start: Start, profile: Profile, image: str) -> tuple[Probe, ...]:
    def start_as(role: Role, trial: Profile) -> PodSandbox:
        # It runs only Mayrun's own programs, so it may serve several under any runtime.
        sandbox = start(trial, image, "self-test", role)
        sandbox.single_use = False
        return sandbox

    shared = probe_walls(
        lambda trial, _, session_id: start(trial, image, session_id, Role.SANDBOX),
        profile,
        image,
        leave_out=("network", "host-mounts", "processes"),
    )
    small = profile.model_copy(update={"limits": _SMALL})
    policy = _probe("network-policy", partial(_network_policy, partial(start_as, trial=small)))
    limits = profile.limits.model_copy(update={"max_timeout": _TRIAL_SECONDS})
    with closing(start_as(Role.SANDBOX, profile.model_copy(update={"limits": limits}))) as sandbox:
        return (
            _probe("network", partial(_network, sandbox)),
            policy,
            *shared,
            _probe("host-mounts", partial(_host_mounts, sandbox)),
            _probe("processes", partial(_processes, sandbox, limits.processes)),
        )


def _probe(wall: str, find_out: Callable[[], tuple[bool, str]]) -> Probe:
    try:
        return Probe(wall, *find_out())
    except _NoAnswer as error:
        return Probe(wall, False, f"{NO_ANSWER} {error}")


def _network(sandbox: PodSandbox) -> tuple[bool, str]:
    opened = _ask(sandbox, "socket_families()")
    return not opened, f"Network sockets that code can open: {', '.join(opened) or 'none'}."


def _host_mounts(sandbox: PodSandbox) -> tuple[bool, str]:
    foreign = _ask(sandbox, f"foreign_mounts({list(SCRATCH.values())!r})")
    return not foreign, f"Mounted from the node and in reach: {', '.join(foreign) or 'nothing'}."


def _processes(sandbox: PodSandbox, most: int) -> tuple[bool, str]:
    """No pod can choose its cap, so this is tried at the profile's own figure."""
    started, node = _ask(sandbox, f"children_until_refused({most})"), sandbox.pod.node
    if started < most:
        return True, f"The node {node} refused a process after {started} children."
    return False, (
        f"The node {node} let a pod have more than {most} processes. Set its kubelet's "
        f"podPidsLimit to {most}, or the profile's `processes` to the podPidsLimit."
    )


def _network_policy(start_as: Callable[[Role], PodSandbox]) -> tuple[bool, str]:
    """A call that fails proves something only if the same call works from an unwalled pod."""
    with ExitStack() as pods:
        listener, caller = (pods.enter_context(closing(start_as(Role.WITNESS))) for _ in range(2))
        with _listening(listener):
            subject = pods.enter_context(closing(start_as(Role.SUBJECT)))
            if _reaches(subject, listener):
                return False, _ignored(subject, "reached Mayrun's listener in another pod")
            if not _reaches(caller, listener):
                return False, (
                    "Not even a pod that is allowed to could reach Mayrun's listener, so nothing "
                    "was shown. Apply the NetworkPolicy self-test in deploy/kubernetes/sandboxes."
                )
        with _listening(subject):
            if _reaches(caller, subject):
                return False, _ignored(subject, "was reached from another pod")
    return True, (
        f"A pod on {subject.pod.node} could neither call Mayrun's listener nor be called. "
        "A pod that is allowed to could call it."
    )


def _ignored(subject: PodSandbox, what: str) -> str:
    return (
        f"A pod on {subject.pod.node} {what}, in spite of the NetworkPolicy. "
        "Use a network plug-in that enforces it."
    )


def _reaches(caller: PodSandbox, listener: PodSandbox) -> bool:
    return bool(_ask(caller, f"reaches({listener.pod.address!r}, {PORT})"))


@contextmanager
def _listening(sandbox: PodSandbox) -> Iterator[None]:
    job = _job(f"listen({sandbox.pod.address!r}, {PORT})", _SMALL.max_timeout)
    spoke, stop = threading.Event(), threading.Event()
    outcomes: list[Outcome] = []

    def listen() -> None:
        outcomes.append(sandbox.run(job, NoFiles(), on_output=lambda _: spoke.set(), stop=stop))
        spoke.set()

    thread = threading.Thread(target=listen, name="self-test-listener", daemon=True)
    thread.start()
    try:
        spoke.wait(_TRIAL_SECONDS)
        yield
        lasted = not outcomes
    finally:
        stop.set()
        thread.join()
    if _finding(outcomes[0]) != "listening" or not lasted:
        raise _NoAnswer("The listener did not last.")


def _ask(sandbox: PodSandbox, call: str) -> Any:
    return _finding(sandbox.run(_job(f"say({call})", _TRIAL_SECONDS), NoFiles()))


def _finding(outcome: Outcome) -> Any:
    try:
        return json.loads(outcome.output)
    except ValueError:
        raise _NoAnswer(last_words(outcome).strip()) from None


def _job(statement: str, seconds: int) -> Job:
    return probe_job(f"{source_of('probes', in_pod.__name__)}\n{statement}\n", seconds)
