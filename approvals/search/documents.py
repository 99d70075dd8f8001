"""What the index holds about a request. A function of its rows, so that verify can compare."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from approvals.file_api.operations import FILE_OPERATION
from approvals.models import Execution, Status
from approvals.queries.bundles import Bundle
from approvals.queries.masks import STANDARD, Mask
from approvals.text import storable

OUTPUT_LENGTH = 128 * 1024
TEXT_COLUMNS = ("title", "code", "output", "reasons", "context", "files", "digests")
# Any shorter run of hex digits, such as `df` or `2025`, is in some hash by chance.
_PART_OF_A_HASH = re.compile(r"[0-9a-f]{8,64}", re.IGNORECASE)


@dataclass(frozen=True)
class Document:
    facets: dict[str, Any]
    texts: dict[str, str]


def document_of(rows: Bundle) -> Document:
    texts = _texts(rows)
    return Document(
        _facets(rows),
        {name: searchable("\n".join(filter(None, texts[name]))) for name in TEXT_COLUMNS},
    )


def searchable(text: str) -> str:
    """An accent may be typed as one character or as two. macOS names files the second way."""
    return unicodedata.normalize("NFC", storable(text))


def columns_for(term: str) -> tuple[str, ...]:
    may_be_a_hash = _PART_OF_A_HASH.fullmatch(term)
    return tuple(name for name in TEXT_COLUMNS if may_be_a_hash or name != "digests")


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
    request, execution, verdict = rows.request, rows.execution, rows.request.verdict
    files = list(verdict.workspace.manifest.files) if verdict else []
    files += [change.entry for change in execution.file_changes] if execution else []
    mask = _mask_of(rows)
    names = zip(mask.names([entry.path for entry in files]), files, strict=True)
    lines = dict.fromkeys((_file_line(name), entry.sha256) for name, entry in names)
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
            request.requester,
            request.task,
            request.explanation,
        ],
    }
    notices = mask.data("\n".join(_told(execution))) if execution else ""
    return {name: list(map(mask.words, texts)) for name, texts in words.items()} | {
        "output": [*_output_ends(mask, execution), notices] if execution else [],
        "files": [name for name, _ in lines],
        "digests": [
            *(each.digest for each in rows.verdicts),
            rows.held_result.digest if rows.held_result else "",
            execution.output_sha256 if execution else "",
            # Last, in the order of `files`, and each after a tab.
            *(f"\t{sha256}" for _, sha256 in lines),
        ],
    }


def _told(execution: Execution) -> list[str]:
    hosts = {each["host"] for each in execution.traffic.get("connections", ())}
    return [*execution.notices, *sorted(hosts)]


def _file_line(path: str) -> str:
    """Slashes and a tab fence in each name, so that `a.csv` can be told from `data.csv`."""
    return f"/{' '.join(path.split())}\t"


def _output_ends(mask: Mask, execution: Execution) -> list[str]:
    """As it is read, and as it was printed too, so that text which was overwritten is found."""
    if not execution.output_sha256:
        return []
    # A lost file is for verify to report. It must not stop every later request being indexed.
    with suppress(FileNotFoundError):
        text, is_abridged = mask.shown_output(execution, OUTPUT_LENGTH)
        return [text, mask.printed_ends(execution, OUTPUT_LENGTH)] if is_abridged else [text]
    return []


def _mask_of(rows: Bundle) -> Mask:
    """It depends on nothing that can change after the request's last event."""
    verdict = rows.verdicts[-1] if rows.verdicts else None
    mask = Mask(rows.request.session, verdict.policy.policy if verdict else STANDARD)
    mask.contacts = set(rows.answer.contacts if rows.answer else ())
    return mask


def _spaced(names: Iterable[str]) -> str:
    return "".join(f" {name} " for name in sorted(set(names)))
