"""Has a worker judge code. It fetches only the files and folders that the analysis needs."""

import pickle
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any
from uuid import UUID

from approvals.apart import calls
from approvals.apart.calls import Callback
from approvals.files import trees
from approvals.policy.findings import EarlierCell, Surroundings, Workspace
from approvals.policy.rules import Judgement, Policy
from mayrun_verify.manifests import Fetch
from sandbox.blocks import Block, is_file_operation
from sandbox.inventory import Inventory
from sandbox.manifest import Entry


def judge(
    team_id: int,
    session_id: UUID,
    policy: Policy,
    blocks: Sequence[Block],
    workspace: Workspace,
    earlier: Iterable[EarlierCell] | None,
    surroundings: Surroundings,
) -> Judgement:
    """As `Policy.judge`. It raises `Unavailable` if it should be tried again, or else `Failed`."""
    if is_file_operation(blocks):
        return policy.judge(blocks, workspace)
    cells = map(_Cell.of, earlier or ())
    next_cell = Callback(partial(next, cells, None), lambda cell: _size(cell.blocks) if cell else 0)
    return calls.call(
        team_id,
        _judge_here,
        session_id.bytes,
        policy,
        blocks,
        _Files.of(workspace),
        None if earlier is None else next_cell,
        replace(surroundings, inventory=None),
        _packed(surroundings.inventory),
        size=_size(blocks),
    )


def prepare() -> None:
    calls.prepare(_judge_here)


@dataclass(frozen=True)
class _Files:
    """A workspace, as it crosses to a worker."""

    root: dict[str, Any]
    fetch: Fetch
    read: Callable[[Entry], bytes | None]
    sent: Callable[[], Sequence[str]]
    datasets: Mapping[str, Mapping[str, str]]

    @classmethod
    def of(cls, workspace: Workspace) -> "_Files":
        def read(entry: Entry) -> bytes | None:
            try:
                return workspace.read(entry)
            except (OSError, ValueError):
                return None

        return cls(
            trees.root_of(workspace.manifest),
            Callback(partial(trees.nodes_in, workspace.manifest)),
            Callback(read, lambda content: len(content or b"")),
            Callback(workspace.sent),
            workspace.datasets,
        )

    def workspace(self, owner: Hashable) -> Workspace:
        def read(entry: Entry) -> bytes:
            if (content := self.read(entry)) is None:
                raise FileNotFoundError(entry.path)
            return content

        manifest = trees.manifest_of(self.root, self.fetch, owner)
        return Workspace.of(manifest, read, self.sent, self.datasets)


@dataclass(frozen=True)
class _Cell:
    blocks: Sequence[Block]
    files: _Files
    is_complete: bool

    @classmethod
    def of(cls, cell: EarlierCell) -> "_Cell":
        return cls(cell.blocks, _Files.of(cell.workspace), cell.is_complete)


def _judge_here(
    owner: Hashable,
    policy: Policy,
    blocks: Sequence[Block],
    files: _Files,
    next_cell: Callable[[], _Cell | None] | None,
    surroundings: Surroundings,
    inventory: bytes,
) -> Judgement:
    earlier = None if next_cell is None else _cells(next_cell, owner)
    around = replace(surroundings, inventory=_unpacked(inventory))
    return policy.judge(blocks, files.workspace(owner), earlier, around)


def _cells(next_cell: Callable[[], _Cell | None], owner: Hashable) -> Iterator[EarlierCell]:
    while cell := next_cell():
        yield EarlierCell(cell.blocks, cell.files.workspace(owner), cell.is_complete)


# An image's thousand names would take longer to cross than a short block takes to judge.
@lru_cache(maxsize=16)
def _packed(inventory: Inventory | None) -> bytes:
    return pickle.dumps(inventory)


_unpacked = lru_cache(maxsize=16)(pickle.loads)


def _size(blocks: Sequence[Block]) -> int:
    return sum(len(block.code) for block in blocks)
