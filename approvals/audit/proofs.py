"""Roots and inclusion proofs, from the subtree hashes that are stored with the events."""

from django.db.models import Max

from approvals.audit.checks import Damage
from approvals.db.bulk import batched
from approvals.models import Event
from mayrun_verify import tree


def record_size() -> int:
    return int(Event.objects.aggregate(last=Max("number"))["last"] or 0)


def inclusion_path(number: int, size: int) -> list[bytes]:
    return [tree.root_of(each) for each in _peaks(tree.path_spans(number, size))]


def tree_at(size: int) -> tree.GrowingTree:
    return tree.GrowingTree(size, _peaks([(0, size)])[0])


def _peaks(spans: list[tuple[int, int]]) -> list[list[bytes]]:
    return roots_of([tree.subtrees_of(*span) for span in spans])


def roots_of(ends: list[list[tuple[int, int]]]) -> list[list[bytes]]:
    """Takes complete subtrees, each as its last leaf and its height."""
    wanted = {number for peaks in ends for number, _ in peaks}
    rows = Event.objects.order_by().values_list("number", "hashes")
    stored = dict(row for some in batched(wanted) for row in rows.filter(number__in=some))
    if missing := wanted - stored.keys():
        raise Damage(f"Event {min(missing)} is missing.")
    width = tree.HASH_BYTES
    return [
        [bytes(stored[number][height * width : (height + 1) * width]) for number, height in peaks]
        for peaks in ends
    ]
