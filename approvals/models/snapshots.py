import json
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, partial
from typing import Any
from uuid import UUID

from django.db import models

from approvals.db.bulk import batched, insert_plain
from approvals.db.prepared import Prepared, an_id
from approvals.db.writes import insert
from approvals.files import trees
from mayrun_verify.manifests import entries_in
from sandbox.manifest import InvalidManifest, Manifest


class Snapshot(models.Model):
    """A workspace at one moment."""

    sha256 = models.CharField(max_length=64)
    # The root of its tree. In version 1, the whole list of its files.
    stored = models.JSONField()
    # Whose nodes it is made of. None in version 1.
    session_id = models.UUIDField(null=True)
    entry_count = models.PositiveIntegerField(db_default=0)
    # Whether it has ever been its session's workspace. The agent learns nothing of any other.
    is_kept = models.BooleanField(db_default=False)

    @classmethod
    def of(cls, tree: trees.Tree, session_id: UUID, *, is_kept: bool = False) -> "Snapshot":
        nodes = tree.nodes.items()
        insert_plain(TreeNode, {"session": session_id}, ["sha256", "text"], nodes, may_exist=True)
        snapshot = cls(
            sha256=tree.sha256,
            stored=tree.stored,
            session_id=session_id,
            entry_count=tree.manifest.count,
            is_kept=is_kept,
        )
        insert(snapshot)
        snapshot.manifest = tree.manifest
        trees.recent.keep(session_id, tree.manifest.root)
        return snapshot

    @classmethod
    def with_id(cls, snapshot_id: int) -> "Snapshot":
        return _BY_ID.all(snapshot_id)[0]

    @classmethod
    def kept_by(cls, session_id: UUID, snapshot_id: int) -> "Snapshot | None":
        found = _BY_ID.first(snapshot_id)
        return found if found and found.is_kept and found.session_id == session_id else None

    @classmethod
    def empty(cls, session_id: UUID) -> "Snapshot":
        return cls.of(trees.tree_of(Manifest()), session_id, is_kept=True)

    @cached_property
    def manifest(self) -> Manifest:
        return trees.manifest_of(self.stored, self.fetch, self.session_id)

    def tree_for(self, manifest: Manifest) -> trees.Tree:
        """A later workspace of the same session. Store it only while this snapshot exists."""
        return trees.tree_of(manifest, self.manifest if self.session_id else None)

    def fetch(self, hashes: Collection[str]) -> dict[str, Any]:
        """Each node is checked against its hash, since an approval covers only the root's."""
        found = {trees.hash_of(text): text for _, text in _nodes(self.session_id, hashes)}
        if found.keys() != set(hashes):
            raise InvalidManifest(f"The workspace manifest {self.sha256} was altered.")
        return {sha256: json.loads(text) for sha256, text in found.items()}


_BY_ID = Prepared(lambda: Snapshot.objects.filter(id=an_id()))


class TreeNode(models.Model):
    """A folder's listing, or a part of one. A session's snapshots share it."""

    session = models.ForeignKey("approvals.Session", models.PROTECT, "nodes", db_index=False)
    sha256 = models.CharField(max_length=64)
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "sha256"], name="one_node")]


def files_in(snapshots: Iterable[Snapshot]) -> dict[str, str]:
    """By hash, a path of each file. A node that the snapshots share is read and checked once."""
    files: dict[str, str] = {}
    seen: set[tuple[UUID | None, str]] = set()

    def unseen(snapshot: Snapshot, hashes: Collection[str]) -> dict[str, Any]:
        new = {each for each in hashes if (snapshot.session_id, each) not in seen}
        seen.update((snapshot.session_id, each) for each in new)
        return {each: {} for each in hashes} | snapshot.fetch(new)

    for snapshot in snapshots:
        entries = entries_in(snapshot.stored, partial(unseen, snapshot))
        files |= {entry["sha256"]: entry["path"] for entry in entries if entry["kind"] == "file"}
    return files


def _nodes(session_id: UUID | None, hashes: Collection[str]) -> Iterator[tuple[str, str]]:
    for few in batched(hashes):
        rows = TreeNode.objects.filter(session_id=str(session_id), sha256__in=few)
        yield from rows.values_list("sha256", "text")
