"""Encrypts the secrets that the database holds, so that a copy of it alone gives none away."""

import base64
from contextlib import suppress
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac

from approvals.errors import Conflict

# No URL or webhook secret starts like this.
SEALED = "sealed "
_PURPOSE = "mayrun.destination"


def cipher(purpose: str, secret_key: str | None = None) -> Fernet:
    key = salted_hmac(purpose, "", secret=secret_key, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


def seal(text: str) -> str:
    if not text or text.startswith(SEALED):
        return text
    return SEALED + cipher(_PURPOSE).encrypt(text.encode()).decode()


def unseal(stored: str) -> str:
    if not stored.startswith(SEALED):
        return stored
    ciphers = [cipher(_PURPOSE)]
    # Where MAYRUN_SECRET_KEY is set, a backup or a command run without it used the file's key.
    with suppress(OSError):
        ciphers.append(cipher(_PURPOSE, Path(settings.MAYRUN_SECRET_KEY_FILE).read_text()))
    try:
        return MultiFernet(ciphers).decrypt(stored.removeprefix(SEALED)).decode()
    except InvalidToken:
        raise Conflict(
            "It was stored under another secret key. Put that MAYRUN_SECRET_KEY back, or remove "
            "the destination and add it again."
        ) from None
