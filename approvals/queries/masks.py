"""Masks a session's text for pages, search and exports, with the placeholders its model saw."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from approvals.files.store import TeamFiles
from approvals.models import Answer, PolicyVersion, Rehearsal, Request, Run, Session
from approvals.policy.rules import PRESETS, InvalidPolicy, Policy, Treatment, parse_policy
from approvals.policy.sensitive.forms import across
from approvals.policy.sensitive.kinds import CONTACTS, PLACEHOLDER
from approvals.policy.sensitive.labels import HARMLESS, label_of
from approvals.policy.sensitive.masking import (
    Masker,
    Piece,
    Value,
    joined,
    text_of,
    values_in,
    without_loose_end,
)
from approvals.policy.sensitive.readable import Readable, readable, with_warnings_once
from approvals.policy.sensitive.terminal import drawn
from approvals.queries import known_values
from sandbox.manifest import Entry, Manifest

# Of each end of an output, this much more is read than is shown, to find a table's header.
CONTEXT_BYTES = 256 * 1024
# Where redraws or repeats fill an output's ends, this many bytes are read for a character shown.
BYTES_A_CHARACTER = 100
# Past what is shown of an output that was cleaned, values are taken from this much more.
COMPARED_LENGTH = 64 * 1024
# Of an output, on its request's page.
SHOWN_LENGTH = 100_000
# How a comparison starts a placeholder that is in the file itself.
LITERAL = "[literal "

Table = dict[str, list[list[str]]]

STANDARD = parse_policy(PRESETS["standard"])

_BETWEEN_CELLS = re.compile(r"[^\w./#-]+")
_LONG_NUMBER = re.compile(r"\d{8,}")
_IN_PIECES = (
    "\n[Mayrun shows this output as it was read, since it was printed with a masked value in "
    "pieces. For the bytes that were printed, download the real output.]\n"
)


class Shown(NamedTuple):
    """The head and tail of what a run printed, readable and masked."""

    text: str
    # Whether lines were redrawn or repeats left out.
    is_abridged: bool = False


def policy_in_force(team_id: int) -> Policy:
    """Nothing runs under a broken one, but pages must still open, and still mask."""
    try:
        return PolicyVersion.in_force(team_id).policy
    except InvalidPolicy:
        return STANDARD


def is_a_label(path: str) -> bool:
    """Such as a file named `account_no`, under which other names are read as that."""
    cells = _BETWEEN_CELLS.split(path)
    labels = map(label_of, [*cells, *map(" ".join, pairwise(cells))])
    return any(label and label.topic not in HARMLESS for label in labels)


def is_a_labelling_file(entry: Entry) -> bool:
    return is_a_label(entry.path)


def for_ends(masker: Masker, printed: bytes, output: bytes, length: int) -> Masker:
    """For `length` characters of either form of an output. It masks what either one gives away."""
    if output == printed:
        return masker
    return across(masker, text_of(printed), text_of(output), ends=length + COMPARED_LENGTH)


def _forms(printed: bytes) -> tuple[str, str]:
    """As it was written, and as it is read."""
    written, output = text_of(printed), readable(printed).output
    return written, written if output == printed else text_of(output)


def _is_rewritten(written: str, shown: str) -> bool:
    return shown not in (written, written.replace("\r\n", "\n"))


class Mask:
    def __init__(self, session: Session, policy: Policy | None = None) -> None:
        """With no policy, it follows the one in force."""
        self.session = session
        self._policy = policy

    @cached_property
    def policy(self) -> Policy:
        return self._policy or policy_in_force(self.session.team_id)

    @cached_property
    def masker(self) -> Masker:
        # Sessions from before there was masking share a key.
        return Masker(self.session.mask_key.encode() + self.session.id.bytes, self.policy.patterns)

    @cached_property
    def contacts(self) -> set[str]:
        """The placeholders of the contact details that the session's model was given in clear."""
        answers = Answer.objects.filter(request__session_id=self.session.id)
        lists = answers.values_list("contacts", flat=True).distinct()
        return {each for given in lists for each in given}

    def hides_in_words(self, value: Value) -> bool:
        return value.kind not in CONTACTS and self.hides_in_data(value)

    def hides_in_data(self, value: Value) -> bool:
        if self.policy.treatment_of(value.kind) is Treatment.PASS:
            return False
        return value.kind not in CONTACTS or value.placeholder not in self.contacts

    def words(self, text: str) -> str:
        """For what an agent or a person wrote, such as code. Contact details stay."""
        return text and joined(self.masker.pieces(text), self.hides_in_words)

    def given(self, text: str) -> str:
        """For an answer. What the model got in clear must not look as if it had been masked."""
        pieces = [
            each._replace(placeholder=each.placeholder.replace("]", " given in clear]"))
            if isinstance(each, Value)
            else each
            for each in self.masker.pieces(text)
        ]
        return joined(pieces, self.hides_in_words)

    def data(self, text: str) -> str:
        """For what comes from files or from a sandbox."""
        return text and joined(self.masker.pieces(text), self.hides_in_data)

    def start_of(self, text: str) -> str:
        """For data that breaks off."""
        return joined(without_loose_end(self.masker.pieces(text)), self.hides_in_data)

    def unfinished(self, latest: str, earlier: str) -> str:
        """For live output. What came `earlier` has a gap in it, so it is only context."""
        text = drawn(earlier + latest)
        line_start = len(text) - len(text.split("\n", drawn(earlier).count("\n"))[-1])
        start = max(line_start, len(text) - len(latest))
        text = text[:start] + with_warnings_once(text[start:].encode()).decode()
        masker = across(self.masker, *_forms((earlier + latest).encode()), text, ends=len(latest))
        return joined(without_loose_end(masker.pieces(text, start)), self.hides_in_data)

    def for_comparing(self) -> Callable[[str], str]:
        """Like `data`, for a file's versions. What differs in them still differs once masked."""
        spellings: dict[str, dict[str, int]] = {}

        def shown(piece: Piece) -> str:
            if isinstance(piece, str):
                return PLACEHOLDER.sub(lambda match: f"{LITERAL}{match[0][1:]}", piece)
            if not self.hides_in_data(piece):
                return piece.text
            seen = spellings.setdefault(piece.placeholder, {})
            number = seen.setdefault(piece.text, len(seen) + 1)
            return piece.masked.replace("]", f" spelling {number}]") if number > 1 else piece.masked

        return lambda text: "".join(map(shown, self.masker.pieces(text)))

    def names(self, paths: Sequence[str]) -> list[str]:
        found = self.masker.each(paths)
        return [joined(each, self.hides_in_data).replace("\0", "\n") for each in found]

    def names_within(self, workspace: Manifest, paths: Sequence[str]) -> list[str]:
        """Each as it is masked in the workspace's whole list, where another name can label it."""
        beside_a_label = {}
        if workspace.first(is_a_labelling_file, 1):
            every = [entry.path for entry in workspace.files]
            beside_a_label = dict(zip(every, self.names(every), strict=True))
        return list(map(beside_a_label.get, paths, self.names(paths)))

    def opened(self, opened: dict[str, Any], workspace: Manifest) -> dict[str, Any]:
        """A run's `opened`. Which files it chose is output too, so a confidential one has none."""
        if self.session.is_confidential:
            return {"files": [], "complete": False}
        paths = self.names_within(workspace, [each["path"] for each in opened["files"]])
        files = [each | {"path": path} for each, path in zip(opened["files"], paths, strict=True)]
        return opened | {"files": files}

    def hides_a_name_in(self, manifest: Manifest) -> bool:
        paths = [entry.path for entry in manifest.entries]
        return self.names(paths) != paths

    def table(self, table: Table) -> Table:
        """A kernel's table. Its rows are read together, since the head says what a column holds."""
        rows, depth = [*table["head"], *table["body"]], len(table["head"])
        lines = ["\t".join(" ".join(cell.split()) for cell in row) for row in rows]
        shown = [
            row if masked == line else masked.split("\t")
            for row, line, masked in zip(rows, lines, self.names(lines), strict=True)
        ]
        return {"head": shown[:depth], "body": shown[depth:]}

    def hides_any(self, content: bytes) -> bool:
        """It stops at the first value, so a file that is full of them costs little."""
        written, shown = _forms(content)
        masker = self._knowing_all if _is_rewritten(written, shown) else self.masker
        texts = dict.fromkeys([written, shown])
        return any(self.hides_in_data(value) for text in texts for value in masker.values(text))

    def for_file(self, content: bytes) -> tuple[Masker, str]:
        """Its text as it is written, unless only a terminal would put a value of it together."""
        written, shown = _forms(content)
        if not _is_rewritten(written, shown):
            return self.masker, written
        masker = across(self.masker, written, shown)
        is_split = self._has_a_value_in_pieces(masker.pieces(written), masker.pieces(shown))
        return masker, shown if is_split else written

    def knowing(self, request: Request) -> "Mask":
        """For a run of the request. It also masks the bare numbers that the session knows."""
        mask, key = Mask(self.session, self.policy), self.masker.key
        mask.masker = replace(self.masker, known=lambda: known_values.before(request, key))
        return mask

    def output(self, run: Run, length: int) -> str:
        return self.shown_output(run, length).text

    def shown_output(self, run: Run, length: int) -> Shown:
        """It has at most `length` characters."""
        if not run.output_sha256:
            return Shown(run.live_output[-length:])
        pieces, is_abridged = self._readable_ends(run, length)
        return Shown(joined(pieces, self.hides_in_data), is_abridged)

    def output_pieces(self, run: Run, length: int) -> list[Piece]:
        return self._readable_ends(run, length)[0]

    def printed_ends(self, run: Run, length: int) -> str:
        """With the text that was overwritten, for the search index."""
        read, unread = self._ends(run, length)
        written, shown = _forms(read)
        # A page is cleaned with more of the middle, so it can find what these ends do not.
        page = text_of(self._read(run, length)[1].output) if unread else shown
        page = page if len(page) <= 2 * length else f"{page[:length]}\n{page[-length:]}"
        masker = across(self._masker_for(run), written, shown, page)
        if self._has_a_value_in_pieces(masker.pieces(written), masker.pieces(shown)):
            return ""
        # What a session knows can change, and the index must not. So any such number goes.
        masked = joined(_cut(run, masker, read, length, unread), self.hides_in_data)
        return _LONG_NUMBER.sub("…", masked)

    def whole_output(self, run: Run) -> bytes:
        """As it was printed, but masked."""
        printed = TeamFiles(self.session.team_id).read(run.output_sha256)
        written, shown = _forms(printed)
        masker = self._knowing_all if _is_rewritten(written, shown) else self._masker_for(run)
        masker = across(masker, written, shown)
        pieces = masker.pieces(written)
        if shown != written and self._has_a_value_in_pieces(pieces, read := masker.pieces(shown)):
            return (joined(read, self.hides_in_data) + _IN_PIECES).encode()
        masked = joined(pieces, self.hides_in_data)
        return printed if masked == written else masked.encode()

    def _has_a_value_in_pieces(self, written: list[Piece], shown: list[Piece]) -> bool:
        """Whether a terminal would show a value that masking the printed text would miss."""

        def hidden_in(pieces: list[Piece]) -> Counter[str]:
            values = filter(self.hides_in_data, values_in(pieces))
            return Counter(value.placeholder for value in values)

        return bool(hidden_in(shown) - hidden_in(written))

    @cached_property
    def _knowing_all(self) -> Masker:
        """For text that was overwritten. No answer has it, to say what was known in it."""

        def known() -> set[str]:
            requests = self.session.requests.exclude(verdict=None)
            whole = requests.select_related("verdict", "answer", "held_result")
            by_workspace = {each.verdict.workspace_id: each for each in whole if each.verdict}
            return set().union(
                *map(known_values.of_its_answer, whole),
                *(known_values.before(each, self.masker.key) for each in by_workspace.values()),
            )

        return replace(self.masker, known=known)

    def _masker_for(self, run: Run) -> Masker:
        if isinstance(run, Rehearsal):
            return self.knowing(run.request).masker
        return replace(self.masker, known=lambda: known_values.of_its_answer(run.request))

    def _readable_ends(self, run: Run, length: int) -> tuple[list[Piece], bool]:
        read, (output, is_abridged), unread = self._read(run, length)
        masker = for_ends(self._masker_for(run), read, output, length)
        return _cut(run, masker, output, length, unread), is_abridged

    def _read(self, run: Run, length: int) -> tuple[bytes, Readable, int]:
        """Enough to show `length` characters, in both forms, and how many bytes it lacks."""
        read, unread = self._ends(run, length)
        cleaned = readable(read)
        if unread and cleaned.output != read:
            # What is left of the ends may be too little to show, and the result lie between them.
            read = self._far_ends(run, length)
            return read, readable(read), 0
        return read, cleaned, unread

    def _ends(self, run: Run, length: int) -> tuple[bytes, int]:
        """With the number of bytes that are missing from their middle."""
        # A character is up to four bytes, so this leaves out nothing that would fit.
        size = 2 * length + CONTEXT_BYTES
        head, between, tail = TeamFiles(self.session.team_id).ends(run.output_sha256, size)
        # The line end keeps the two parts from being read as one value.
        return (head + b"\n" + tail if between else head + tail), max(0, between - 1)

    def _far_ends(self, run: Run, length: int) -> bytes:
        size = BYTES_A_CHARACTER * length + CONTEXT_BYTES
        head, between, tail = TeamFiles(self.session.team_id).ends(run.output_sha256, size)
        if not between:
            return head + tail
        # This gap can come to be shown, so no half of a line stays beside it.
        head = head[: max(0, head.rfind(b"\n"), head.rfind(b"\r"))]
        tail = tail[min((tail + end).find(end) for end in (b"\n", b"\r")) :].removeprefix(b"\n")
        return head + "\n[… the middle is cut …]\n".encode() + tail


def _cut(run: Run, masker: Masker, output: bytes, length: int, unread: int) -> list[Piece]:
    pieces = masker.of_output(output, length, unread)
    return without_loose_end(pieces) if run.exit_code is None else pieces
