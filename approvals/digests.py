"""Hashes of JSON values, and those that an approval and a release are bound to."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any
from uuid import UUID

from approvals.code import blocks_to_json
from mayrun_verify import canonical
from sandbox.blocks import Block
from sandbox.manifest import Manifest
from sandbox.profiles import Profile

BINDING_VERSION = 1
RESULT_VERSION = 2


def digest_of(value: Any) -> str:
    return hashlib.sha256(canonical.dumps(value)).hexdigest()


@dataclass(frozen=True)
class KernelState:
    """A kernel, after so many cells."""

    id: str
    cells: int = 0
    # The record's commitment to the last cell's binding, which covers the cell before in turn.
    previous: str | None = None


@dataclass(frozen=True)
class Pinned:
    """A dataset, at the version that a session was opened with."""

    name: str
    version: str

    @property
    def folder(self) -> str:
        return f"datasets/{self.name}"

    def is_in_the_way_of(self, path: str, *, is_file: bool) -> bool:
        """Whether a workspace cannot have this path beside it."""
        return f"{path}/".startswith(f"{self.folder}/") or (is_file and path == "datasets")


@dataclass(frozen=True)
class Binding:
    """Everything that an approval covers."""

    session: UUID
    blocks: Sequence[Block]
    image_id: str
    profile: Profile
    timeout: int
    manifest: Manifest
    # Of the manifest's stored form.
    manifest_sha256: str
    # The hosts that the run is granted.
    network: tuple[str, ...] = ()
    kernel: KernelState | None = None
    # In the order of their names.
    datasets: tuple[Pinned, ...] = ()

    @property
    def digest(self) -> str:
        return digest_of(
            {
                "version": BINDING_VERSION,
                "session": str(self.session),
                "blocks": blocks_to_json(self.blocks),
                "image": self.image_id,
                # As it was stored, without any key that a later version has added.
                "profile": self.profile.model_dump(mode="json", exclude_unset=True),
                "timeout": self.timeout,
                "manifest": self.manifest_sha256,
            }
            | ({"network": self.network} if self.network else {})
            | ({"kernel": asdict(self.kernel)} if self.kernel else {})
            | ({"datasets": list(map(asdict, self.datasets))} if self.datasets else {})
        )


def result_digest(approved: str, manifest: str | None, output: str, draft: str | None) -> str:
    """What a release covers: what ran, left and printed, and the draft of the agent's answer.

    Each is a hash. A result that was held in version 1 has no draft.
    """
    parts = {"version": 1, "approved": approved, "manifest": manifest, "output": output}
    return digest_of(parts | ({"version": RESULT_VERSION, "draft": draft} if draft else {}))
