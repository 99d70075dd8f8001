"""Writes the lists of files that a pack's requests name, but none that has a masked name."""

from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import IO, Any

from approvals.audit.checks import Damage
from approvals.files import datasets
from approvals.models import Snapshot
from approvals.queries.masks import Mask, is_a_label
from mayrun_verify import canonical
from mayrun_verify.manifests import Finder, nodes_in
from mayrun_verify.packs.contents import Lists
from sandbox.manifest import InvalidManifest

NODES_REMEMBERED = 1024

NodeOf = Callable[[str], Any]


class ListWriter:
    def __init__(self, file: IO[bytes], lists: Lists) -> None:
        self._file, self._lists = file, lists

    def add_manifests(
        self, hashes: Collection[str], snapshots: Mapping[str, Snapshot], mask: Mask
    ) -> None:
        """They are all of the mask's session."""
        if not (new := [each for each in hashes if not self._has(each)]):
            return
        if lost := [each for each in new if each not in snapshots]:
            raise Damage(f"The workspace manifest {lost[0]} is missing.")
        read = _Nodes([snapshots[each] for each in new])
        is_sensitive = _test_of_names(read, mask)
        for snapshot in read.snapshots:
            if is_sensitive(snapshot):
                self._withhold(snapshot.sha256)
                continue
            if "root" in snapshot.stored:
                self._add_below(snapshot.stored["root"], read.of(snapshot))
            self._add("manifest", snapshot.sha256, canonical.dumps(snapshot.stored))

    def add_dataset(self, version: str, mask: Mask) -> None:
        if self._has(version):
            return
        try:
            contents = datasets.contents_of(version)
        except (FileNotFoundError, InvalidManifest):  # The operator may remove a version.
            self._withhold(version)
            return
        paths = [*contents.folders, *(entry.path for entry in contents.files)]
        if mask.names(paths) != paths:
            self._withhold(version)
        else:
            self._add("dataset", version, contents.stored)

    def _has(self, sha256: str) -> bool:
        return sha256 in self._lists or self._lists.is_withheld(sha256)

    def _add_below(self, node: Mapping[str, Any], node_of: NodeOf) -> None:
        for sha256 in nodes_in(node):
            if sha256 not in self._lists:
                self._add_below(below := node_of(sha256), node_of)
                self._add("node", sha256, canonical.dumps(below))

    def _add(self, part: str, sha256: str, text: bytes) -> None:
        self._file.write(b'{"%b":%b}\n' % (part.encode(), text))
        self._lists.add(sha256, text)

    def _withhold(self, sha256: str) -> None:
        self._file.write(b'{"withheld":"%b"}\n' % sha256.encode())
        self._lists.withhold(sha256)


class _Nodes:
    """Some snapshots, and the nodes that they are made of."""

    def __init__(self, snapshots: list[Snapshot]) -> None:
        self.snapshots = snapshots
        self._owners = {each.session_id: each for each in snapshots}
        self._read = lru_cache(NODES_REMEMBERED)(self._fetch)

    def of(self, snapshot: Snapshot) -> NodeOf:
        return lambda sha256: self._read(snapshot.session_id, sha256)

    def paths(self) -> list[str]:
        """What the snapshots share is read once."""
        paths: set[str] = set()

        def note(path: str, _: object) -> bool:
            paths.add(path)
            return False

        finder = Finder(note)
        for snapshot in self.snapshots:
            finder.finds(snapshot.stored, self.of(snapshot))
        return sorted(paths)

    def _fetch(self, session_id: Any, sha256: str) -> Any:
        return self._owners[session_id].fetch([sha256])[sha256]


def _test_of_names(read: _Nodes, mask: Mask) -> Callable[[Snapshot], bool]:
    paths = read.paths()
    if any(map(is_a_label, paths)):
        return lambda snapshot: mask.hides_a_name_in(snapshot.manifest)
    # With no label, no name has a bearing on how another is masked, so each is masked once.
    masked = {path for path, shown in zip(paths, mask.names(paths), strict=True) if path != shown}
    finder = Finder(lambda path, _: path in masked)
    return lambda snapshot: bool(masked) and finder.finds(snapshot.stored, read.of(snapshot))
