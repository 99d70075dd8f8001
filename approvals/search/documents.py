"""What the index holds about a request. A function of its rows, so that verify can compare."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from approvals.db.prepared import PreparedForIds
from approvals.file_api.operations import FILE_OPERATION
from approvals.models import Answer, Execution, Request, SearchEntry, Status
from approvals.models.search import SearchPassage
from approvals.queries.bundles import Bundle
from approvals.queries.masks import STANDARD, Mask
from approvals.text import storable

OUTPUT_LENGTH = 128 * 1024
# Those that can be long enough to go on in passages.
LONG_COLUMNS = ("code", "output", "reasons", "context")
TEXT_COLUMNS = ("title", *LONG_COLUMNS, "digests")
FILE_COLUMNS = ("name", "sha256")
PASSAGE_LENGTH = 16 * 1024
# A passage runs this far into the next, which is further than anyone can type in the search box.
OVERLAP = 2 * 1024
# Any shorter run of hex digits, such as `df` or `2025`, is in some hash by chance.
_PART_OF_A_HASH = re.compile(r"[0-9a-f]{8,64}", re.IGNORECASE)
_FACETS = [field.attname for field in SearchEntry._meta.fields]
_STORED: PreparedForIds[Any] = PreparedForIds(
    lambda ids: SearchEntry.objects.filter(request__id__in=ids).values_list(
        *_FACETS, *(f"text__{name}" for name in TEXT_COLUMNS)
    )
)


# By its column, and where in that it starts.
Passages = dict[tuple[str, int], str]


@dataclass(frozen=True)
class Document:
    facets: dict[str, Any]
    texts: dict[str, str]
    passages: Passages


def document_of(rows: Bundle, number: int, turn: int | None) -> Document:
    lines, length = _texts(rows), PASSAGE_LENGTH + OVERLAP
    texts = {name: searchable("\n".join(filter(None, lines[name]))) for name in TEXT_COLUMNS}
    passages = {
        (name, start): texts[name][start : start + length]
        for name in LONG_COLUMNS
        for start in range(PASSAGE_LENGTH, len(texts[name]) - OVERLAP, PASSAGE_LENGTH)
    }
    starts = {name: texts[name][:length] for name in LONG_COLUMNS}
    return Document(_facets(rows) | {"number": number, "turn": turn}, texts | starts, passages)


def stored(request_ids: Collection[UUID]) -> dict[UUID, Document]:
    """What the index has of them now."""
    found, count = {}, len(_FACETS)
    for row in _STORED.all(request_ids):
        facets = dict(zip(_FACETS, row[:count], strict=True))
        texts = dict(zip(TEXT_COLUMNS, row[count:], strict=True))
        found[facets["number"]] = Document(facets, texts, {})
    for passage in SearchPassage.objects.filter(entry_number__in=found):
        own, key = found[passage.entry_number].passages, (passage.place, passage.start)
        # Two at one place must not pass for one.
        own[key] = own.get(key, "") + passage.text
    return {document.facets["request_id"]: document for document in found.values()}


def searchable(text: str) -> str:
    """An accent may be typed as one character or as two. macOS names files the second way."""
    return unicodedata.normalize("NFC", storable(text))


def columns_for(term: str) -> tuple[str, ...]:
    hashes = () if _PART_OF_A_HASH.fullmatch(term) else ("digests", "sha256")
    return tuple(name for name in (*TEXT_COLUMNS, *FILE_COLUMNS) if name not in hashes)


def mask_of(request: Request, answer: Answer | None) -> Mask:
    """It depends on nothing that can change after the request's last event."""
    mask = Mask(request.session, request.verdict.policy.policy if request.verdict else STANDARD)
    mask.contacts = set(answer.contacts if answer else ())
    return mask


def _facets(rows: Bundle) -> dict[str, Any]:
    request, execution, decisions = rows.request, rows.execution, rows.decisions
    verdict, first = request.verdict, rows.verdicts[0] if rows.verdicts else None
    outcome = request.status
    if outcome == Status.FINISHED and execution:
        outcome = "succeeded" if execution.exit_code == 0 else "failed"
    answer = first.answer if first else ""
    waited = decisions[-1].decided_at - first.judged_at if decisions and first else None
    blocks = verdict.revision.stored if verdict else ()
    concerns = rows.held_result.concerns if rows.held_result else []
    categories = [category for each in rows.verdicts for category in each.categories]
    voters = [
        *(each.reviewer for each in decisions),
        *(each.reviewer for each in rows.release_decisions),
        *([rows.question.reviewer] if rows.question else ()),
    ]
    return {
        "request_id": request.id,
        "team_id": request.team_id,
        "session_id": request.session_id,
        "submitted_at": request.submitted_at,
        "agent": request.session.token.name,
        "outcome": str(outcome),
        "verdict": FILE_OPERATION if request.is_file_operation else answer,
        "reviewers": _spaced(voter.name for voter in voters),
        "findings": _spaced([*categories, *concerns, *(rows.answer.tags if rows.answer else ())]),
        "lines": sum(len(block["code"].strip().split("\n")) for block in blocks),
        "waited": None if waited is None else waited.total_seconds(),
    }


def _texts(rows: Bundle) -> dict[str, list[str]]:
    request, execution = rows.request, rows.execution
    mask = mask_of(request, rows.answer)
    words = {
        "title": [request.session.title],
        "code": [block["code"] for revision in rows.revisions for block in revision.stored],
        "reasons": [
            *(each.reason for each in rows.decisions),
            *(each.reason for each in rows.spot_checks),
            *(each.reason for each in rows.release_decisions),
            *((rows.question.text, rows.question.reply) if rows.question else ()),
            *(each.text for each in rows.comments),
            request.close_reason,
            rows.held_result.close_reason if rows.held_result else "",
        ],
        "context": [
            request.session.on_behalf_of,
            *request.session.dataset_names,
            request.requester,
            request.task,
            request.explanation,
        ],
    }
    notices = mask.data("\n".join(_told(execution))) if execution else ""
    return {name: list(map(mask.words, texts)) for name, texts in words.items()} | {
        "output": [*_output_ends(mask, execution), notices] if execution else [],
        "digests": [
            *(each.digest for each in rows.verdicts),
            *(pin.version for pin in request.session.pinned),
            rows.held_result.digest if rows.held_result else "",
            execution.output_sha256 if execution else "",
        ],
    }


def _told(execution: Execution) -> list[str]:
    hosts = {each["host"] for each in execution.traffic.get("connections", ())}
    return [*execution.notices, *sorted(hosts)]


def _output_ends(mask: Mask, execution: Execution) -> list[str]:
    """As it is read, and as it was printed too, so that text which was overwritten is found."""
    if not execution.output_sha256:
        return []
    # A lost file is for verify to report. It must not stop every later request being indexed.
    with suppress(FileNotFoundError):
        text, is_abridged = mask.shown_output(execution, OUTPUT_LENGTH)
        return [text, mask.printed_ends(execution, OUTPUT_LENGTH)] if is_abridged else [text]
    return []


def _spaced(names: Iterable[str]) -> str:
    return "".join(f" {name} " for name in sorted(set(names)))
