"""Whether a request had a file, by the lists of files that a pack holds."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from mayrun_verify.file_names import FilePattern
from mayrun_verify.manifests import Finder
from mayrun_verify.receipt import Event, of_kind

# What an unlisted request must show, by the kind of event.
SHOWN = {"request.judged": "binding", "answer.given": "manifest"}


class Reach:
    def __init__(self, pattern: FilePattern, lists: Mapping[str, Any]) -> None:
        self._pattern, self._lists = pattern, lists
        self._finder = Finder(self._is_the_file)
        self._is_in_dataset = cache(self._look_in_dataset)

    def of(self, events: Sequence[Event]) -> bool | None:
        """Takes one request's events. None if a list that could have the file is not there."""
        found = [self._is_in(each) for each in workspaces_of(events)]
        found += [self._is_in_dataset(*each) for each in datasets_of(events)]
        return True if True in found else None if None in found else False

    def _is_in(self, manifest: str | None) -> bool | None:
        if manifest is None or manifest not in self._lists:
            return None
        return self._finder.finds(self._lists[manifest], self._lists.__getitem__)

    def _look_in_dataset(self, name: str, version: str) -> bool | None:
        if version not in self._lists:
            return None
        files = self._lists[version]["files"]
        return any(
            self._pattern.matches(f"datasets/{name}/{e['path']}", e["sha256"]) for e in files
        )

    def _is_the_file(self, path: str, entry: Mapping[str, Any]) -> bool:
        return entry["kind"] == "file" and self._pattern.matches(path, entry["sha256"])


def workspaces_of(events: Sequence[Event]) -> Iterator[str | None]:
    """The manifests that a request could reach, or that it left and were kept. None if unknown."""
    for judged in of_kind(events, "request.judged"):
        yield judged.content.get("binding", {}).get("manifest")
    for given in of_kind(events, "answer.given"):
        if "manifest" in given.fields["commitments"]:
            yield given.content.get("manifest")
    for ended in unanswered_runs(events):
        if "result" not in ended.content:
            yield None
        elif left := ended.content["result"]["manifest"]:
            yield left


def unanswered_runs(events: Sequence[Event]) -> list[Event]:
    """Before answers were recorded, only a run's end told which files were kept."""
    statuses = [event.fields["status"] for event in events if event.fields["status"]]
    if of_kind(events, "answer.given") or statuses[-1:] in (["awaiting_release"], ["discarded"]):
        return []
    return of_kind(events, "execution.ended")


def datasets_of(events: Sequence[Event]) -> set[tuple[str, str]]:
    bindings = (each.content.get("binding", {}) for each in of_kind(events, "request.judged"))
    return {(e["name"], e["version"]) for each in bindings for e in each.get("datasets", ())}
