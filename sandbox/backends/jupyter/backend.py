"""The Docker backend's containers and walls, with an ipykernel in each."""

import time
from contextlib import closing

from sandbox.backends.docker.backend import DockerBackend
from sandbox.backends.jupyter.kernel_sandbox import KernelSandbox
from sandbox.container import Sandbox
from sandbox.jobs import Image, Outcome, SandboxUnavailable
from sandbox.profiles import DEFAULT_IMAGE, Profile
from sandbox.selftest import NoFiles, Probe, last_words, probe_job

_PAUSE_SECONDS = 0.5
# A thread that notes the time, and timers that would wake a process that was merely stopped.
# Several, since SIGSTOP discards the signal of one that has just fired.
_KEEP_TICKING = """
import ctypes, signal, struct, threading, time
ticks = [time.monotonic()]
def tick():
    while True:
        time.sleep(0.005)
        ticks.append(time.monotonic())
threading.Thread(target=tick, daemon=True).start()
librt, timer = ctypes.CDLL("librt.so.1"), ctypes.c_void_p()
event = struct.pack("Pii48x", 0, signal.SIGCONT, 0)
for milliseconds in (10, 130, 290):
    often = struct.pack("4l", *[0, milliseconds * 10**6] * 2)
    assert not librt.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer))
    assert not librt.timer_settime(timer, 0, often, None)
"""
_LONGEST_PAUSE = f"""
seen = [*ticks, time.monotonic()]
print(max(b - a for a, b in zip(seen, seen[1:])) >= {_PAUSE_SECONDS})
"""


class JupyterBackend(DockerBackend):
    sandbox_class = KernelSandbox

    def image(self, profile: Profile) -> Image:
        image = super().image(profile)
        if not any(package.startswith("ipykernel==") for package in image.packages):
            step = "Run" if profile.image == DEFAULT_IMAGE else "Add it, or make an image with"
            raise SandboxUnavailable(
                f"The image {profile.image} has no ipykernel. {step} `mayrun image build`."
            )
        return image

    def self_test(self, profile: Profile, image_id: str) -> tuple[Probe, ...]:
        walls = super().self_test(profile, image_id)
        with closing(self.start(profile, image_id, "self-test")) as sandbox:
            return (*walls, _probe_freezing(sandbox))


def _probe_freezing(sandbox: Sandbox) -> Probe:
    def run(code: str) -> Outcome:
        return sandbox.run(probe_job(code, 60), NoFiles())

    if sandbox.single_use:
        return Probe("frozen", True, "Each run has a fresh kernel, so no variable lasts.")
    if (first := run(_KEEP_TICKING)).exit_code != 0 or not sandbox.usable:
        return Probe("frozen", False, f"The probe failed. {last_words(first)}")
    time.sleep(_PAUSE_SECONDS)
    holds = run(_LONGEST_PAUSE).output == b"True\n"
    return Probe(
        "frozen", holds, f"A thread {'stood still' if holds else 'ran'} between two cells."
    )
