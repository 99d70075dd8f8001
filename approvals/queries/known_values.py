"""The placeholders of the values that a session is known to hold. They let a bare one be masked."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from approvals.files.store import SharedFiles, TeamFiles
from approvals.files.tables import is_table
from approvals.models import Answer, Request
from approvals.policy.sensitive.kinds import PLACEHOLDER
from approvals.policy.sensitive.masking import Masker, text_of, values_in
from approvals.queries import datasets
from sandbox.manifest import Entry, Manifest

TABLES_SAMPLED = 8
SAMPLE_BYTES = 8 * 1024
ANSWERS_READ = 20


def before(request: Request, key: bytes) -> set[str]:
    """From the first rows of the tables that its run could read, and from the latest answers."""
    earlier = Answer.objects.filter(request__session_id=request.session_id).exclude(masked={})
    known = _placeholders_in(
        earlier.order_by("-request__submitted_at").values_list("output", flat=True)[:ANSWERS_READ]
    )
    manifest = request.verdict.workspace.manifest if request.verdict else Manifest()
    own = [(request.team_id, entry) for entry in manifest.first(_is_table, TABLES_SAMPLED)]
    shared = [(None, entry) for entry in datasets.first_tables(request.session)]
    for team_id, entry in [*own, *shared]:
        with suppress(OSError):
            known |= _at_the_start_of(team_id, entry.sha256, key)
    return known


def of_its_answer(request: Request) -> set[str]:
    """So that pages mask all that the model had masked."""
    answer, held = getattr(request, "answer", None), getattr(request, "held_result", None)
    marks = held.draft["marks"] if held and held.draft else ()
    return _placeholders_in([answer.output] if answer else ()) | {mark[2] for mark in marks}


def _is_table(entry: Entry) -> bool:
    return is_table(entry.path)


def _placeholders_in(texts: Iterable[str]) -> set[str]:
    return {match[0] for text in texts for match in PLACEHOLDER.finditer(text)}


@lru_cache(maxsize=256)
def _at_the_start_of(team_id: int | None, sha256: str, key: bytes) -> frozenset[str]:
    """A dataset's file has no team."""
    with (SharedFiles() if team_id is None else TeamFiles(team_id)).open(sha256) as stored:
        pieces = Masker(key, {}).pieces(text_of(stored.read(SAMPLE_BYTES)))
    return frozenset(value.placeholder for value in values_in(pieces))
