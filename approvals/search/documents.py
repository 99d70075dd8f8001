"""What the index holds about a request. A function of its rows, so that verify can compare."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple
from uuid import NAMESPACE_OID, UUID, uuid5

from django.db.models import Model

from approvals.db.prepared import PreparedForIds
from approvals.digests import Pinned
from approvals.file_api.operations import FILE_OPERATION
from approvals.files.store import TeamFiles
from approvals.models import Answer, EventKind, Execution, Request, SearchEntry, Status, User
from approvals.models.search import SearchOpenedFile, SearchPassage, SearchPin
from approvals.policy.rules import Policy, Treatment
from approvals.policy.sensitive.kinds import PLACEHOLDER, Kind
from approvals.policy.sensitive.readable import readable
from approvals.queries.bundles import Bundle
from approvals.queries.masks import STANDARD, Mask
from approvals.text import storable
from mayrun_verify.file_names import folded, plain

# An output is indexed whole up to this size, which is above what a profile keeps by default.
OUTPUT_BYTES = 16 * 1024 * 1024
# Of a larger one, this many characters are indexed, half from each end.
ENDS_LENGTH = 128 * 1024
# No output under the limit comes near this, even if it is all placeholders.
_UNCUT = 64 * OUTPUT_BYTES
# A session that becomes confidential no longer shows what its earlier runs opened.
ABOUT_EVERY_REQUEST = (EventKind.SESSION_OUTLINED,)
# Those that can be long enough to go on in passages.
LONG_COLUMNS = ("code", "output", "reasons", "context")
TEXT_COLUMNS = ("title", *LONG_COLUMNS, "digests")
FILE_COLUMNS = ("name", "sha256")
PASSAGE_LENGTH = 16 * 1024
# A passage runs this far into the next, which is further than anyone can type in the search box.
OVERLAP = 2 * 1024
# Any shorter run of hex digits, such as `df` or `2025`, is in some hash by chance.
_PART_OF_A_HASH = re.compile(r"[0-9a-f]{8,64}", re.IGNORECASE)
_BLANKS = re.compile(r"[^\S\n]{2,}|[^\S\n ]")
_BARE_NUMBER = re.compile(r"(?<![^\W_])(?<!\d\.)\d{8,19}(?![^\W_])")
_FACETS = [each.attname for each in SearchEntry._meta.fields]
_STORED: PreparedForIds[Any] = PreparedForIds(
    lambda ids: SearchEntry.objects.filter(request__id__in=ids).values_list(
        *_FACETS, *(f"text__{name}" for name in TEXT_COLUMNS)
    )
)
# The tables in which an entry has rows of its own, and what each of those holds.
PART_COLUMNS: dict[type[Model], tuple[str, ...]] = {
    SearchPassage: ("place", "start", "text"),
    SearchOpenedFile: ("name", "sha256", "path"),
    SearchPin: ("listing", "version"),
}


class Part(NamedTuple):
    table: type[Model]
    values: tuple[Any, ...]

    @property
    def digest(self) -> bytes:
        return sha256(repr(self).encode()).digest()

    @property
    def length(self) -> int:
        return sum(len(str(each)) for each in self.values)


class StoredPart(NamedTuple):
    table: type[Model]
    id: int
    digest: bytes
    length: int


@dataclass(frozen=True)
class Document:
    facets: dict[str, Any]
    texts: dict[str, str]
    parts: list[Part]


@dataclass(frozen=True)
class StoredDocument:
    """It has no long text, so that many fit in memory."""

    facets: dict[str, Any] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    parts: list[StoredPart] = field(default_factory=list)

    def is_same_as(self, wanted: Document) -> bool:
        ours, its = (sorted(part.digest for part in parts) for parts in (self.parts, wanted.parts))
        return (self.facets, self.texts, ours) == (wanted.facets, wanted.texts, its)


def document_of(rows: Bundle, number: int, turn: int | None) -> Document:
    mask, run = mask_of(rows.request, rows.answer), rows.execution
    output, is_cut = _output(mask, run) if run else ([], False)
    lines, length = _texts(rows, mask) | {"output": output}, PASSAGE_LENGTH + OVERLAP
    texts = {name: searchable("\n".join(filter(None, lines[name]))) for name in TEXT_COLUMNS}
    opened, is_complete = _opened(mask, run) if run else ([], False)
    parts = [
        *(
            Part(SearchPassage, (name, start, texts[name][start : start + length]))
            for name in LONG_COLUMNS
            for start in range(PASSAGE_LENGTH, len(texts[name]) - OVERLAP, PASSAGE_LENGTH)
        ),
        *(Part(SearchOpenedFile, as_indexed(*file)) for file in opened),
        *(
            Part(SearchPin, (listing_of(pin, mask.policy), pin.version))
            for pin in (rows.request.session.pinned if turn else ())
        ),
    ]
    facets = _facets(rows) | {
        "number": number,
        "turn": turn,
        "is_erased": any(not each.sha256 for each in rows.revisions),
        "is_output_cut": is_cut,
        "may_have_opened_more": bool(run and run.started_at and not is_complete),
    }
    starts = {name: texts[name][:length] for name in LONG_COLUMNS}
    # Two paths can be masked alike.
    return Document(facets, texts | starts, list(dict.fromkeys(parts)))


def stored(request_ids: Collection[UUID]) -> defaultdict[UUID, StoredDocument]:
    """What the index has of them now."""
    found, count = {}, len(_FACETS)
    for row in _STORED.all(request_ids):
        facets = dict(zip(_FACETS, row[:count], strict=True))
        texts = dict(zip(TEXT_COLUMNS, row[count:], strict=True))
        found[facets["number"]] = StoredDocument(facets, texts)
    for table, columns in PART_COLUMNS.items() if found else ():
        rows = table._meta.base_manager.filter(entry_number__in=found)
        for key, number, *values in rows.values_list("id", "entry_number", *columns).iterator(100):
            part = Part(table, tuple(values))
            found[number].parts.append(StoredPart(table, key, part.digest, part.length))
    return defaultdict(StoredDocument, {each.facets["request_id"]: each for each in found.values()})


def searchable(text: str) -> str:
    """The one form in which text is stored and asked for, whichever way it was typed.

    An accent may be one character or two, a quote curly or straight, and a gap of any width.
    """
    return _BLANKS.sub(" ", plain(storable(text)))


def as_indexed(path: str, sha256: str) -> tuple[str, str, str | None]:
    """The `name`, `sha256` and `path` of an IndexedFile, for a masked path."""
    shown = " ".join(storable(path).split())
    name = folded(shown)
    return f"/{name}\t", f"\t{sha256}", None if shown == name else shown


def listing_of(pin: Pinned, policy: Policy) -> UUID:
    kinds = (*map(str, Kind), *sorted(policy.patterns))
    masked = [
        (k, policy.patterns.get(k)) for k in kinds if policy.treatment_of(k) != Treatment.PASS
    ]
    return uuid5(NAMESPACE_OID, ascii((pin.name, pin.version, masked)))


def columns_for(term: str) -> tuple[str, ...]:
    hashes = () if _PART_OF_A_HASH.fullmatch(term) else ("digests", "sha256")
    return tuple(name for name in (*TEXT_COLUMNS, *FILE_COLUMNS) if name not in hashes)


def mask_of(request: Request, answer: Answer | None) -> Mask:
    """It depends on nothing that can change after the request's last event."""
    mask = Mask(request.session, request.verdict.policy.policy if request.verdict else STANDARD)
    mask.contacts = set(answer.contacts if answer else ())
    return mask


def _opened(mask: Mask, run: Execution) -> tuple[list[tuple[str, str]], bool]:
    """Each file's hash and its name as among those within reach, and whether that is all."""
    if not run.opened:
        return [], False
    shown = mask.opened(run.opened, run.verdict.workspace.manifest)
    folders, files = tuple(f"{pin.folder}/" for pin in mask.session.pinned), []
    for each in shown["files"]:
        is_in_a_dataset = each["path"].startswith(folders)
        name = PLACEHOLDER.sub(r"[\1]", each["path"]) if is_in_a_dataset else each["path"]
        files.append((name, each["sha256"]))
    return files, shown["complete"]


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
    return {
        "request_id": request.id,
        "team_id": request.team_id,
        "session_id": request.session_id,
        "submitted_at": request.submitted_at,
        "agent": request.session.token.name,
        "outcome": str(outcome),
        "verdict": FILE_OPERATION if request.is_file_operation else answer,
        "reviewers": _spaced(each.name for each in _reviewers(rows)),
        "findings": _spaced([*categories, *concerns, *(rows.answer.tags if rows.answer else ())]),
        "lines": sum(len(block["code"].strip().split("\n")) for block in blocks),
        "waited": None if waited is None else waited.total_seconds(),
    }


def _texts(rows: Bundle, mask: Mask) -> dict[str, list[str]]:
    request, execution = rows.request, rows.execution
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
    masked = {name: list(map(mask.words, texts)) for name, texts in words.items()}
    return masked | {
        "context": [*masked["context"], *dict.fromkeys(_names(rows))],
        "digests": [
            *(each.digest for each in rows.verdicts),
            *(pin.version for pin in request.session.pinned),
            rows.held_result.digest if rows.held_result else "",
            execution.output_sha256 if execution else "",
        ],
    }


def _reviewers(rows: Bundle) -> Iterator[User]:
    """Whoever gave a standing approval decided each request that it covers."""
    yield from (each.reviewer for each in rows.decisions)
    yield from (each.standing.decision.reviewer for each in rows.verdicts if each.standing)
    yield from (each.reviewer for each in rows.release_decisions)
    if rows.question:
        yield rows.question.reviewer


def _names(rows: Bundle) -> Iterator[str]:
    """Its agent's, and that of everyone who had a hand in it."""
    token = rows.request.session.token
    people = [
        token.owner,
        *(each.editor for each in rows.revisions),
        *_reviewers(rows),
        *(each.reviewer for each in rows.rehearsals),
        *(each.reviewer for each in rows.spot_checks),
        *(each.author for each in rows.comments),
    ]
    yield token.name
    yield from (each.name for each in people if each)


def _output(mask: Mask, run: Execution) -> tuple[list[str], bool]:
    """Its masked texts, and whether they lack its middle.

    It is masked as one text, and only then cut into passages, so that no cut splits a value.
    """
    hosts = {each["host"] for each in run.traffic.get("connections", ())}
    told = mask.data("\n".join([*run.notices, *sorted(hosts)]))
    # A lost file is for verify to report. It must not stop every later request being indexed.
    with suppress(FileNotFoundError):
        if run.output_sha256:
            files = TeamFiles(mask.session.team_id)
            head, between, tail = files.ends(run.output_sha256, OUTPUT_BYTES // 2)
            length = ENDS_LENGTH if between else _UNCUT
            text, is_abridged = mask.shown_output(run, length)
            overwritten = _overwritten(mask.printed_ends(run, length), text) if is_abridged else ""
            if not between and len(text) > ENDS_LENGTH and _is_redrawn(head + tail):
                text = _without_numbers_in_the_middle(text)
            return [text, overwritten, told], bool(between)
    return [told], False


def _overwritten(printed: str, read: str) -> str:
    kept = set(read.splitlines())
    return "\n".join(line for line in dict.fromkeys(printed.splitlines()) if line not in kept)


def _is_redrawn(printed: bytes) -> bool:
    return readable(printed).output not in (printed, printed.replace(b"\r\n", b"\n"))


def _without_numbers_in_the_middle(text: str) -> str:
    """Its download masks the bare numbers that the session knows by then. That can change."""
    start, end = ENDS_LENGTH // 2, len(text) - ENDS_LENGTH // 2
    return _BARE_NUMBER.sub(lambda found: "…" if start < found.start() < end else found[0], text)


def _spaced(names: Iterable[str]) -> str:
    return "".join(f" {name} " for name in sorted(set(names)))
