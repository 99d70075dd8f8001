"""Roots and inclusion proofs, from the subtree hashes that are stored with the events."""

from django.db.models import Max

from approvals.audit.checks import Damage
from approvals.models import Event
from mayrun_verify import tree


def record_size() -> int:
    return int(Event.objects.aggregate(last=Max("number"))["last"] or 0)


def inclusion_path(number: int, size: int) -> list[bytes]:
    return [tree.root_of(each) for each in _peaks(tree.path_spans(number, size))]


def tree_at(size: int) -> tree.GrowingTree:
    return tree.GrowingTree(size, _peaks([(0, size)])[0])


def _peaks(spans: list[tuple[int, int]]) -> list[list[bytes]]:
    ends = [tree.peak_ends(*span) for span in spans]
    wanted = {number for peaks in ends for number, _ in peaks}
    stored = dict(Event.objects.filter(number__in=wanted).values_list("number", "hashes"))
    if missing := wanted - stored.keys():
        raise Damage(f"Event {min(missing)} is missing.")
    width = tree.HASH_BYTES
    return [
        [bytes(stored[number][height * width : (height + 1) * width]) for number, height in peaks]
        for peaks in ends
    ]
