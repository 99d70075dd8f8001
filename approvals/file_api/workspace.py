"""Carries out one operation. It handles only bytes and lines, and parses no format."""

import hashlib
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from typing import Protocol

from approvals import limits
from approvals.file_api.globs import Glob
from approvals.file_api.masked_text import MaskedText, could_hold, width_of
from approvals.file_api.operations import Failed, Operation, Verb, ensure_fits
from approvals.file_api.replies import Reply, quoted, start_of
from approvals.policy.sensitive.kinds import PLACEHOLDER
from approvals.policy.sensitive.masking import Masker, Piece, Value, joined, text_of
from approvals.policy.sensitive.readable import with_warnings_once
from sandbox import notices
from sandbox.jobs import FileStore
from sandbox.manifest import Entry, InvalidManifest, Kind, Manifest
from sandbox.profiles import Limits
from sandbox.transfer import past_limits

PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
MATCH_LENGTH = 500
# A search scans this much at a time, and only where it may find something.
_STEP_LENGTH = 32 * 1024
# For a row's number.
_MARGIN = 20
_CONTROL = re.compile(rb"[\a\b\x1b]|\r(?!\n)")


class Masking(Protocol):
    """What is used of a session's `Mask`."""

    @property
    def masker(self) -> Masker: ...

    def hides_in_data(self, value: Value) -> bool: ...

    def data(self, text: str) -> str: ...

    def for_file(self, content: bytes) -> tuple[Masker, str]: ...

    def hides_any(self, content: bytes) -> bool: ...


@dataclass
class Workspace:
    manifest: Manifest
    files: FileStore
    caps: Limits
    # It also masks the bare numbers that the session knows for now. `lasting_mask` does not.
    mask: Masking
    lasting_mask: Masking
    # Whether the session's agent may have the bytes with this hash.
    may_have: Callable[[str], bool]
    # The paths of the files whose bytes it looked at.
    opened: set[str] = field(default_factory=set)
    _started: float = field(default_factory=time.monotonic)

    def carry_out(self, operation: Operation, texts: Sequence[str]) -> Reply:
        """Raises Failed, and then `manifest` is as it was."""
        reply = Reply()
        match operation.operation:
            case Verb.LIST | Verb.GLOB:
                self._list(operation, reply)
            case Verb.GREP:
                self._grep(operation, reply)
            case Verb.READ:
                self._read(operation, reply)
            case Verb.DOWNLOAD:
                self._hand_over(self._file(operation.path), reply)
            case Verb.WRITE:
                self._write(operation, texts, reply)
            case Verb.EDIT:
                self._edit(operation, texts, reply)
            case Verb.DELETE:
                self._delete(operation, reply)
        return reply

    def _list(self, operation: Operation, reply: Reply) -> None:
        folder = self._entry(operation.path)
        if folder.kind is Kind.FILE:
            raise Failed("not_a_folder", "It is a file, not a folder.")
        for entry in self._under(folder, operation.glob):
            if operation.glob or entry.path.rpartition("/")[0] == folder.path:
                size = entry.size if entry.kind is Kind.FILE else "folder"
                if not reply.add(*quoted(self._names[entry.path]), f" {size}"):
                    reply.facts["truncated"] = True
                    return

    def _grep(self, operation: Operation, reply: Reply) -> None:
        matches = self._matches(operation, reply)
        for count, (entry, number, line) in enumerate(matches):
            row = [*quoted(self._names[entry.path]), f" {number}: ", *start_of(line, MATCH_LENGTH)]
            if count == operation.limit or not reply.add(*row):
                reply.facts["truncated"] = True
                return

    def _matches(
        self, operation: Operation, reply: Reply
    ) -> Iterator[tuple[Entry, int, list[Piece]]]:
        top, room = self._entry(operation.path), limits.SEARCH_BYTES
        spellings = self._spellings(operation.text)
        for entry in [top] if top.kind is Kind.FILE else self._under(top, operation.glob):
            self._ensure_in_time()
            if entry.size > min(room, limits.FILE_BYTES):
                reply.facts["truncated"] = True
            elif entry.size:
                room -= entry.size
                content = self._content(entry)
                if not (_is_text(content) and could_hold(text_of(content), spellings)):
                    continue
                if _is_too_much_to_scan(content):
                    reply.facts["truncated"] = True
                else:
                    found = self._lines_with(spellings, content, reply)
                    yield from ((entry, number, line) for number, line in found)

    def _lines_with(
        self, spellings: Sequence[str], content: bytes, reply: Reply
    ) -> Iterator[tuple[int, list[Piece]]]:
        masker, real = self.mask.for_file(content)
        excerpt, start, first = masker.excerpts(real), 0, 1
        while start < len(real):
            self._ensure_in_time()
            end = real.find("\n", start + _STEP_LENGTH) + 1 or len(real)
            if end - start > limits.EDITED_BYTES:
                reply.facts["truncated"] = True
            elif could_hold(real[start:end], spellings):
                text = MaskedText(excerpt(start, end), self.mask.hides_in_data)
                found = set().union(*map(text.lines_with, spellings))
                yield from ((first + n, line) for n, line in enumerate(text.lines()) if n in found)
            start, first = end, first + real.count("\n", start, end)

    def _ensure_in_time(self) -> None:
        if time.monotonic() > self._started + limits.SEARCH_SECONDS:
            raise Failed("too_large", "It took too long. Ask for less, or use code.")

    def _read(self, operation: Operation, reply: Reply) -> None:
        entry = self._file(operation.path)
        if entry.path.lower().endswith(PICTURES):
            if entry.size > limits.PICTURE_BYTES:
                cause = f"Binary file exceeds maximum preview size of {limits.PICTURE_BYTES} bytes"
                raise Failed("too_large", cause)
            self._hand_over(entry, reply)
            return
        if _is_too_much_to_scan(content := self._text_of(entry)):
            ensure_fits(len(content), limits.EDITED_BYTES)
        masker, real = self.mask.for_file(content)
        is_open = real[-1:] not in ("", "\n")
        reply.facts |= {"lines": real.count("\n") + is_open, "ends_a_line": real.endswith("\n")}
        starts = chain([0], map(re.Match.end, re.finditer("\n", real)))
        start = next(islice(starts, operation.offset, None), len(real))
        # More than a reply holds, so a line that this cuts short is never given as whole.
        pieces = masker.excerpts(real)(start, min(start + limits.FILE_REPLY_LENGTH, len(real)))
        lines = MaskedText(pieces, self.mask.hides_in_data).lines()
        for index, line in enumerate(islice(lines, operation.limit)):
            room = limits.FILE_REPLY_LENGTH - _MARGIN
            if index == 0 and width_of(line) > room:
                reply.facts["truncated"] = True
                line = list(start_of(line, room))
            if not reply.add(f"{operation.offset + index + 1}: ", *line):
                return

    def _hand_over(self, entry: Entry, reply: Reply) -> None:
        """The bytes cannot be masked, so they go whole or not at all."""
        if not self.may_have(entry.sha256):
            raise Failed("withheld", "A confidential session gives none of the user's files whole.")
        content = self._content(entry)
        if self.mask.hides_any(content if _is_text(content) else _words_in(content)):
            raise Failed("sensitive", "It holds sensitive values, so it is not given whole.")
        reply.facts |= {"sha256": entry.sha256, "size": entry.size}

    def _write(self, operation: Operation, texts: Sequence[str], reply: Reply) -> None:
        content = self._sent(operation.sha256) if operation.sha256 else texts[0].encode()
        old = self._find(operation.path)
        if old and old.kind is Kind.FOLDER:
            raise Failed("is_a_folder", "It is a folder, not a file.")
        if old and not operation.overwrite:
            raise Failed("exists", "The file already exists. Edit it, or delete it first.")
        if old and self._would_lose_a_value(old, content):
            raise Failed("sensitive", "A placeholder would replace its real value. Use an edit.")
        self._put(old or Entry(operation.path), content)
        reply.facts["size"] = len(content)

    def _would_lose_a_value(self, old: Entry, content: bytes) -> bool:
        """As when a file is read, changed, and written back whole."""
        named = _placeholders_in(content.decode(errors="replace"))
        return bool(named) and _masked(self._content(old), self.mask).has_a_value_of(named)

    def _edit(self, operation: Operation, texts: Sequence[str], reply: Reply) -> None:
        entry = self._file(operation.path)
        ensure_fits(entry.size, limits.EDITED_BYTES)
        content, (old, new) = self._text_of(entry), texts
        masker, real = self.mask.for_file(content)
        if real.encode() != content:
            raise Failed("not_text", "It is not plain UTF-8 text. Change it with code.")
        if not old:
            raise Failed("no_match", "The text to replace is empty.")
        text = MaskedText(masker.pieces(real), self.mask.hides_in_data)
        tries = [(spelling, new) for spelling in self._spellings(old)]
        # A model seldom writes the line ends of a file from Windows.
        tries += [(_with_crlf(spelling), _with_crlf(new)) for spelling, _ in tries]
        old, new = next((each for each in tries if text.count(each[0])), tries[0])
        if not (count := text.count(old)):
            raise Failed("no_match", "The text to replace was not found. Read the file again.")
        if count > 1 and not operation.all:
            raise Failed(
                "many_matches",
                f"The text occurs multiple times ({count:,}). Give more of it, or replace all.",
            )
        if text.has_a_value_of(_placeholders_in(new) - _placeholders_in(old)):
            raise Failed(
                "sensitive",
                "A placeholder in the new text stands for its real value only if the old text has "
                "it too. Take that into the old text, or make the change with code.",
            )
        ensure_fits(len(content) + count * (len(new) - len(old)), limits.EDITED_BYTES)
        edited = text.replaced(old, new)
        result = edited.text.encode()
        for mask in (self.mask, self.lasting_mask) if edited.moves else ():
            self._ensure_in_time()
            before = (text if mask is self.mask else _masked(content, mask)).places()
            after = _masked(result, mask).places()
            if any(was in before and now not in after for was, now in edited.moves):
                raise Failed(
                    "sensitive",
                    "After this edit, a masked value would no longer be recognised. Leave the "
                    "words that mark it as they are, or make the change with code.",
                )
        self._put(entry, result)
        reply.facts["replaced"] = count

    def _delete(self, operation: Operation, reply: Reply) -> None:
        top = self._entry(operation.path)
        before = self.manifest
        self.manifest = before.with_changes(gone=[top.path]) if top.path else Manifest()
        reply.facts["deleted"] = before.file_count - self.manifest.file_count

    def _put(self, old: Entry, content: bytes) -> None:
        ensure_fits(len(content))
        if (sha256 := hashlib.sha256(content).hexdigest()) == old.sha256:
            return
        entry = replace(old, size=len(content), sha256=sha256, modified=time.time_ns() // 1000)
        try:
            manifest = self.manifest.with_changes([entry])
        except InvalidManifest:
            raise Failed("not_a_folder", "A part of the path is a file, not a folder.") from None
        if refusal := past_limits(manifest, self.caps):
            raise Failed("too_large", self.mask.data(notices.refused(refusal, self.caps)))
        self.files.save([content])
        self.manifest = manifest

    def _spellings(self, text: str) -> list[str]:
        """An agent may know a whole value, as when it wrote that itself."""
        return list(dict.fromkeys([text, self.mask.data(text)]))

    @cached_property
    def _names(self) -> dict[str, list[Piece]]:
        paths = [entry.path for entry in self.manifest.entries]
        return dict(zip(paths, self.mask.masker.each(paths), strict=True))

    def _shown(self, entry: Entry) -> str:
        name = self._names.get(entry.path, ())
        return joined(name, self.mask.hides_in_data).replace("\0", "\n")

    def _under(self, folder: Entry, pattern: str = "") -> Iterator[Entry]:
        """A glob sees only masked names."""
        glob = Glob(pattern)
        for entry in self.manifest.under(folder.path):
            if pattern:
                self._ensure_in_time()
                if not glob.matches(self._shown(entry).removeprefix(f"{self._shown(folder)}/")):
                    continue
            yield entry

    def _find(self, path: str) -> Entry | None:
        """By its real name, or by the masked one that the agent was given."""
        if (real := self.manifest.get(path)) or "[" not in path:
            return real
        return next((each for each in self.manifest.entries if self._shown(each) == path), None)

    def _entry(self, path: str) -> Entry:
        if entry := self._find(path) if path else Entry("", Kind.FOLDER):
            return entry
        raise Failed("not_found", "It was not found.")

    def _file(self, path: str) -> Entry:
        if (entry := self._entry(path)).kind is Kind.FOLDER:
            raise Failed("is_a_folder", "It is a folder, not a file.")
        return entry

    def _content(self, entry: Entry) -> bytes:
        ensure_fits(entry.size)
        self.opened.add(entry.path)
        return self._stored(entry.sha256)

    def _text_of(self, entry: Entry) -> bytes:
        if not _is_text(content := self._content(entry)):
            raise Failed("not_text", "It is not text. Use code to work with it.")
        return content

    def _sent(self, sha256: str) -> bytes:
        if not self.may_have(sha256):
            raise Failed("not_found", "This session was sent no content with that hash.")
        # A hash is enough to copy a file of the workspace.
        self.opened.update(each.path for each in self.manifest.with_contents([sha256]) if each.size)
        return self._stored(sha256)

    def _stored(self, sha256: str) -> bytes:
        with self.files.open(sha256) as stored:
            content = stored.read(limits.FILE_BYTES + 1)
        ensure_fits(len(content))
        if hashlib.sha256(content).hexdigest() != sha256:
            raise OSError("the stored copy of a file is damaged")
        return content


def _masked(content: bytes, mask: Masking) -> MaskedText:
    ensure_fits(len(content), limits.EDITED_BYTES)
    masker, real = mask.for_file(content)
    return MaskedText(masker.pieces(real), mask.hides_in_data)


def _placeholders_in(text: str) -> set[str]:
    return {match[0] for match in PLACEHOLDER.finditer(text)}


def _is_too_much_to_scan(content: bytes) -> bool:
    """Text that would be cleaned as output is scanned whole, in both forms, for any part of it."""
    return len(content) > limits.EDITED_BYTES and bool(
        _CONTROL.search(content) or with_warnings_once(content) != content
    )


def _is_text(content: bytes) -> bool:
    """A PDF file can have no NUL, yet hold its words in a code that masking cannot read."""
    return b"\0" not in content and not content.startswith(b"%PDF-")


def _words_in(content: bytes) -> bytes:
    """Compressed bytes, taken as text, would hold something like an address by chance."""
    return "\n".join(re.findall(r"[\t\r\n -~]{10,}", text_of(content))).encode()


def _with_crlf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", "\r\n")
