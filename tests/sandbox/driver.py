import textwrap
import uuid
from dataclasses import replace

from sandbox.backends.docker.backend import name_prefix
from sandbox.blocks import Block, Language
from sandbox.jobs import Ending, Job
from sandbox.manifest import Manifest, Owner


def python(code):
    return Block(Language.PYTHON, textwrap.dedent(code).lstrip("\n"))


def shell(code):
    return Block(Language.SHELL, textwrap.dedent(code).lstrip("\n"))


def text(outcome):
    return outcome.output.decode(errors="replace")


def told(outcome):
    return " ".join(outcome.notices)


class Session:
    """Drives sandboxes as the runner does: keeps the manifest, and replaces a spent sandbox."""

    def __init__(self, backend, profile, store, warm=False, datasets=None):
        self.backend, self.profile, self.store = backend, profile, store
        self.warm, self.datasets = warm, datasets
        self.id = uuid.uuid4().hex
        self.manifest = Manifest()
        self.sandbox = None

    def start(self):
        if not (self.sandbox and self.sandbox.usable):
            image = self.backend.image(self.profile)
            if self.datasets:
                self.sandbox = self.backend.start_with_datasets(
                    self.profile, image.id, self.id, self.datasets
                )
            elif self.warm:
                self.sandbox = self.backend.start_warm(self.profile, image.id).assign(self.id)
            else:
                self.sandbox = self.backend.start(self.profile, image.id, self.id)
        return self.sandbox

    def containers(self, engine):
        self.backend.owner.background.wait(at_most=0)
        named = {"name": name_prefix(self.id)}
        return engine.containers.list(all=True, filters=named, ignore_removed=True)

    def run(self, *blocks, timeout=60, importable=None, **options):
        job = Job(blocks, self.manifest, timeout, importable)
        outcome = self.start().run(job, self.store, **options)
        self.manifest = outcome.manifest or self.manifest
        return outcome

    def output_of(self, *blocks, **options):
        outcome = self.run(*blocks, **options)
        assert (outcome.ending, outcome.exit_code) == (Ending.FINISHED, 0), outcome
        return text(outcome).strip()

    def still_works(self):
        return self.output_of(python("print(6 * 7)")) == "42"

    def give(self, files, owner=Owner.SESSION, modified=0):
        entries = [
            replace(self.store.entry(*file), owner=owner, modified=modified)
            for file in files.items()
        ]
        self.manifest = Manifest.of([*self.manifest.entries, *entries])

    def read(self, path):
        (entry,) = (entry for entry in self.manifest.files if entry.path == path)
        return (self.store.folder / entry.sha256).read_bytes()

    @property
    def paths(self):
        return [entry.path for entry in self.manifest.entries]

    def close(self):
        if self.sandbox:
            self.sandbox.close()
