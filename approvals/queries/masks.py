"""Masks a session's text for pages, search and exports, with the placeholders its model saw."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from approvals.files.store import TeamFiles
from approvals.models import Answer, PolicyVersion, Rehearsal, Request, Run, Session
from approvals.policy.rules import PRESETS, InvalidPolicy, Policy, Treatment, parse_policy
from approvals.policy.sensitive.kinds import CONTACTS, PLACEHOLDER
from approvals.policy.sensitive.masking import (
    Masker,
    Piece,
    Value,
    joined,
    text_of,
    without_loose_end,
)
from approvals.queries import known_values

# Of each end of an output, this much more is read than is shown, to find a table's header.
CONTEXT_BYTES = 256 * 1024
# Of an output, on its request's page.
SHOWN_LENGTH = 100_000
# How a comparison starts a placeholder that is in the file itself.
LITERAL = "[literal "

Table = dict[str, list[list[str]]]

STANDARD = parse_policy(PRESETS["standard"])


def policy_in_force(team_id: int) -> Policy:
    """Nothing runs under a broken one, but pages must still open, and still mask."""
    try:
        return PolicyVersion.in_force(team_id).policy
    except InvalidPolicy:
        return STANDARD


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
        return {each for given in answers.values_list("contacts", flat=True) for each in given}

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

    def unfinished(self, text: str, earlier: str = "") -> str:
        """For data that breaks off, such as live output. What came `earlier` is only context."""
        pieces = self.masker.pieces(earlier + text, len(earlier))
        return joined(without_loose_end(pieces), self.hides_in_data)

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
        values = self.masker.values(text_of(content))
        return any(map(self.hides_in_data, values))

    def output(self, run: Run, length: int) -> str:
        """The head and tail of what a run printed, in at most `length` characters."""
        if not run.output_sha256:
            return run.live_output[-length:]
        return joined(self.output_pieces(run, length), self.hides_in_data)

    def knowing(self, request: Request) -> "Mask":
        """For a run of the request. It also masks the bare numbers that the session knows."""
        mask, key = Mask(self.session, self.policy), self.masker.key
        mask.masker = replace(self.masker, known=lambda: known_values.before(request, key))
        return mask

    def whole_output(self, run: Run) -> bytes:
        printed = TeamFiles(self.session.team_id).read(run.output_sha256)
        masked = joined(self._masker_for(run).pieces(text := text_of(printed)), self.hides_in_data)
        return printed if masked == text else masked.encode()

    def _masker_for(self, run: Run) -> Masker:
        if isinstance(run, Rehearsal):
            return self.knowing(run.request).masker
        return replace(self.masker, known=lambda: known_values.of_its_answer(run.request))

    def output_pieces(self, run: Run, length: int) -> list[Piece]:
        # A character is up to four bytes, so this leaves out nothing that would fit.
        size = 2 * length + CONTEXT_BYTES
        head, between, tail = TeamFiles(self.session.team_id).ends(run.output_sha256, size)
        # The line end keeps the two parts from being read as one value.
        read = head + b"\n" + tail if between else head + tail
        pieces = self._masker_for(run).of_output(read, length, unread=max(0, between - 1))
        return without_loose_end(pieces) if run.exit_code is None else pieces
