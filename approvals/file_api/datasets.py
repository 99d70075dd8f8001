"""File operations list a dataset's files. Only code reads them, and nothing changes them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from approvals import limits
from approvals.digests import Pinned
from approvals.file_api.operations import Failed, Operation, Verb
from approvals.files.datasets import Contents
from sandbox.manifest import Entry, Kind, Manifest

_LISTINGS = (Verb.LIST, Verb.GLOB)
_CHANGES = (Verb.WRITE, Verb.EDIT, Verb.DELETE)


def as_listed(
    workspace: Manifest,
    datasets: Sequence[Pinned],
    operation: Operation,
    contents_of: Callable[[str], Contents],
) -> Manifest | None:
    """The workspace with what a listing can meet of the datasets. None for other operations."""
    if operation.operation in _LISTINGS:
        shown = [entry for pin in datasets for entry in _entries(pin, operation, contents_of)]
        return workspace.with_changes(shown) if shown else None
    is_a_change = operation.operation in _CHANGES
    if any(pin.is_in_the_way_of(operation.path, is_file=True) for pin in datasets):
        why = "Datasets are read-only." if is_a_change else "Only code can read a dataset's files."
        raise Failed("dataset", why)
    return None


def _entries(
    pin: Pinned, operation: Operation, contents_of: Callable[[str], Contents]
) -> Iterator[Entry]:
    yield Entry(pin.folder, Kind.FOLDER)
    is_above = operation.path == "datasets" or (not operation.path and "datasets" in operation.glob)
    if not (pin.is_in_the_way_of(operation.path, is_file=False) or (operation.glob and is_above)):
        return
    contents, top = contents_of(pin.version), operation.path[len(pin.folder) + 1 :]
    every = [*(Entry(path, Kind.FOLDER) for path in contents.folders), *contents.files]
    within = [entry for entry in every if not top or f"{entry.path}/".startswith(f"{top}/")]
    if not operation.glob:
        within = [each for each in within if top in (each.path, each.path.rpartition("/")[0])]
    if len(within) > limits.DATASET_FILES_LISTED:
        raise Failed("too_large", "The dataset has too many files there to list. Use code.")
    yield from (replace(entry, path=f"{pin.folder}/{entry.path}") for entry in within)
