"""The signing key, and the last checkpoint that it signed. Both are outside the database."""

import json
import os
import secrets
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings

from approvals.audit.checks import Damage
from approvals.errors import Conflict
from mayrun_verify import NotProven
from mayrun_verify.notes import PublicKey, from_base64, to_base64

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Signer:
    origin: str
    secret: Ed25519PrivateKey
    # Only their public halves are kept.
    retired: tuple[PublicKey, ...] = ()
    # Until its first checkpoint is beside it. From then on, one must be.
    is_unused: bool = False

    @classmethod
    def new(cls) -> Self:
        host = urlsplit(settings.MAYRUN_PUBLIC_URL).hostname or "localhost"
        origin = f"{host}/mayrun/{secrets.token_hex(8)}"
        return cls(origin, Ed25519PrivateKey.generate(), is_unused=True)

    @classmethod
    def load(cls) -> Self | None:
        try:
            stored = json.loads(_key_file().read_bytes())
            if stored["version"] != FORMAT_VERSION:
                raise ValueError("it needs a newer Mayrun")
            secret = Ed25519PrivateKey.from_private_bytes(from_base64(stored["secret"]))
            retired = tuple(map(PublicKey.parse, stored["retired"]))
            return cls(stored["origin"], secret, retired, stored.get("unused", False))
        except FileNotFoundError:
            return None
        except (OSError, ValueError, LookupError, TypeError, NotProven) as error:
            raise Conflict(
                f"The signing key {_key_file()} cannot be read ({type(error).__name__}). "
                "The operator can restore it, or run `mayrun audit key restart`."
            ) from None

    def save(self) -> None:
        stored = {
            "version": FORMAT_VERSION,
            "origin": self.origin,
            "secret": to_base64(self.secret.private_bytes_raw()),
            "retired": [str(key) for key in self.retired],
            "unused": self.is_unused,
        }
        replace_file(_key_file(), json.dumps(stored))

    def successor(self) -> "Signer":
        return Signer(self.origin, Ed25519PrivateKey.generate(), self.public_keys)

    @property
    def public_key(self) -> PublicKey:
        return PublicKey(self.origin, self.secret.public_key().public_bytes_raw())

    @property
    def public_keys(self) -> tuple[PublicKey, ...]:
        return (self.public_key, *self.retired)

    def signature_line(self, text: str) -> str:
        return self.public_key.signature_line(self.secret.sign(text.encode()))


def last_signed_file() -> Path:
    return Path(f"{_key_file()}.checkpoint")


def last_signed() -> str:
    try:
        return last_signed_file().read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return ""


def ensure_last_signed_is_there(signer: Signer | None) -> None:
    """It is all that a database cannot take back with it. Hold the lock "signing"."""
    if not (signer and signer.is_unused) and not last_signed():
        raise Damage(
            f"The last checkpoint signed, {last_signed_file()}, is missing, so nothing shows that "
            "the record was not rolled back. Copy the latest one that you kept to that name."
        )


def replace_file(path: Path, content: str | bytes, mode: int = 0o600) -> None:
    """A reader finds the old file or the new one, whole, even after a crash."""
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=".partial-")
    partial = Path(name)
    try:
        with os.fdopen(handle, "wb") as target:
            target.write(content.encode() if isinstance(content, str) else content)
            target.flush()
            os.fsync(handle)
        partial.chmod(mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _key_file() -> Path:
    return Path(settings.MAYRUN_SIGNING_KEY)
