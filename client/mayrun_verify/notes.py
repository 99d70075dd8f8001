"""Checkpoints as C2SP signed notes: c2sp.org/signed-note and c2sp.org/tlog-checkpoint."""

import base64
import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from mayrun_verify import NotProven, require

MAX_SIGNATURES = 100
_ED25519 = b"\x01"
_KEY = re.compile(r"([^\s+]+)\+[0-9a-f]{8}\+([A-Za-z0-9+/]{44})")
_SIGNATURE = re.compile(r"— ([^\s+]+) (\S+)")
_CHECKPOINT = re.compile(r"([^\n]+)\n(0|[1-9][0-9]{0,18})\n([^\n]{44})\n(?:[^\n]+\n)*")
_CONTROL = re.compile("[\0-\t\v-\x1f\ud800-\udfff]")


@dataclass(frozen=True)
class PublicKey:
    name: str
    raw: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _KEY.fullmatch(text)
        key = cls(match[1], from_base64(match[2])[1:]) if match else None
        if key is None or str(key) != text:
            raise NotProven(
                f"{text[:120]!r} is not a public key, or a file of them. "
                "`mayrun audit key show` prints one."
            )
        return key

    @property
    def id(self) -> bytes:
        return hashlib.sha256(self.name.encode() + b"\n" + _ED25519 + self.raw).digest()[:4]

    def has_signed(self, note: str) -> bool:
        with suppress(NotProven):
            return bool(open_note(note, [self]))
        return False

    def signature_line(self, signature: bytes) -> str:
        return f"— {self.name} {to_base64(self.id + signature)}\n"

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{to_base64(_ED25519 + self.raw)}"


@dataclass(frozen=True)
class TreeHead:
    origin: str
    size: int
    root: bytes

    @property
    def text(self) -> str:
        return f"{self.origin}\n{self.size}\n{to_base64(self.root)}\n"


def keys_in(given: str) -> list[PublicKey]:
    """A key itself, or the path of a file with one key on each line."""
    try:
        lines = Path(given).read_text(encoding="utf-8-sig").split()
    except (OSError, ValueError):
        lines = [given.strip()]
    require(lines, f"The file {given} holds no key. `mayrun audit key show` prints one.")
    return [PublicKey.parse(line) for line in lines]


def open_checkpoint(note: str, keys: Iterable[PublicKey]) -> TreeHead:
    return _head_in(open_note(note, keys))


def claimed_head(note: str) -> TreeHead:
    """Whoever signed it. That is enough to compare it with a tree that is proven."""
    return _head_in(note.rpartition("\n\n")[0] + "\n")


def _head_in(text: str) -> TreeHead:
    match = _CHECKPOINT.fullmatch(text)
    if match is None or len(root := from_base64(match[3])) != 32:
        raise NotProven("The signed text is not a checkpoint.")
    return TreeHead(match[1], int(match[2]), root)


def open_note(note: str, keys: Iterable[PublicKey]) -> str:
    """The note's text, if one of the keys signed it. Other keys' signatures are ignored."""
    text, _, signatures = note.rpartition("\n\n")
    lines = signatures.split("\n")
    require(
        text and lines.pop() == "" and len(lines) <= MAX_SIGNATURES and not _CONTROL.search(note),
        "The checkpoint is not a signed note.",
    )
    text += "\n"
    known = {(key.name, key.id): key for key in keys}
    signers, is_signed = [], False
    for line in lines:
        if (match := _SIGNATURE.fullmatch(line)) is None:
            raise NotProven("The checkpoint has a malformed signature line.")
        signature = from_base64(match[2])
        signers.append(f"{match[1]}+{signature[:4].hex()}")
        if key := known.get((match[1], signature[:4])):
            try:
                Ed25519PublicKey.from_public_bytes(key.raw).verify(signature[4:], text.encode())
            except InvalidSignature:
                raise NotProven("The checkpoint does not match its signature.") from None
            is_signed = True
    require(is_signed, f"The checkpoint is signed by none of your keys. It names {signers}.")
    return text


def to_base64(raw: bytes) -> str:
    return base64.b64encode(raw).decode()


def from_base64(text: str) -> bytes:
    """Only the one spelling of each value, so that no altered text reads as the original."""
    try:
        raw = base64.b64decode(text, validate=True)
    except ValueError:
        raw = b""
    require(to_base64(raw) == text, f"{text[:60]!r} is not base64.")
    return raw
