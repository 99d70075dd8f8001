import sys

from sandbox.backends.containerless import ContainerlessBackend, ContainerlessSandbox
from sandbox.backends.local.backend import ChildStream


class ToyBackend(ContainerlessBackend):
    def place(self, profile):
        return f"toy:{profile.settings.shelf}"

    def engine_id(self, profile):
        return "toy"

    def start(self, profile, image_id, session_id):
        stream = ChildStream(sys.executable, None, "mayrun-toy.", self.owner.background)
        return ContainerlessSandbox(stream, profile.limits)

    def probe(self, profile, image_id):
        yield from self.try_out(self.start(profile, image_id, "test"), image_id, "")[1]

    def sweep(self, live_runners):
        return 0
