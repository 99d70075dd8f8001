"""RFC 3161 time stamps of checkpoints, and what they say about the times of events."""

import hashlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate
from pathlib import Path

from cryptography import x509
from cryptography.x509 import Certificate
from rfc3161_client import (
    PKIStatus,
    TimeStampResponse,
    VerificationError,
    VerifierBuilder,
    decode_timestamp_response,
)

from mayrun_verify import NotProven, require

MAX_STAMP_BYTES = 64 * 1024
MAX_AUTHORITY_BYTES = 4 * 1024 * 1024
# How far the console's clock may be ahead of the authority's.
TOLERANCE = timedelta(minutes=5)

_HASHES = {
    "2.16.840.1.101.3.4.2.1": hashlib.sha256,
    "2.16.840.1.101.3.4.2.2": hashlib.sha384,
    "2.16.840.1.101.3.4.2.3": hashlib.sha512,
}


def authorities_in(path: str | Path) -> list[Certificate]:
    """The certificates in a file, which has one in DER or any number in PEM."""
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(MAX_AUTHORITY_BYTES + 1)
    except OSError as error:
        raise NotProven(
            f"The authority's certificate {path} cannot be read: {error.strerror}."
        ) from None
    return certificates_in(data, str(path))


def certificates_in(data: bytes, name: str) -> list[Certificate]:
    require(len(data) <= MAX_AUTHORITY_BYTES, f"{name} is over 4 MiB. Give the root certificate.")
    try:
        if data.startswith((b"\xff\xfe", b"\xfe\xff")):
            data = data.decode("utf-16").encode()
        if b"-----BEGIN" in data:
            return x509.load_pem_x509_certificates(data)
        return [x509.load_der_x509_certificate(data)]
    except (ValueError, x509.InvalidVersion):
        raise NotProven(
            f"{name} holds no certificate. Give the time-stamping authority's root, in PEM or DER."
        ) from None


def claimed_time(stamp: bytes, note: str, nonce: int | None = None) -> datetime:
    """The time in a stamp of this checkpoint. Anybody could have made the stamp."""
    with _reading():
        return _opened(stamp, note, nonce).tst_info.gen_time


def stamped_time(stamp: bytes, note: str, authorities: Sequence[Certificate]) -> datetime:
    """The time by which one of the authorities saw this checkpoint.

    Certificates must have been valid at that time. Nothing is asked about revocation.
    """
    require(authorities, "No authority was given to check the time stamp against.")
    with _reading():
        response = _opened(stamp, note)
        reported = ""
        for roots in _without_namesakes(authorities):
            try:
                VerifierBuilder(roots=roots).build().verify_message(response, note.encode())
            except VerificationError as error:
                reported += str(error)
            else:
                return response.tst_info.gen_time
        raise NotProven(_why_not(reported))


@dataclass(frozen=True)
class Gap:
    """An event, and how long after its own time it was first stamped."""

    event: int
    length: timedelta


class Timeline:
    """Holds the times of events against stamps. Events may come in any order, and none is kept.

    Give it each stamp as its checkpoint's size and its time. The caller must prove that each of
    those checkpoints is of the tree that the events are in.
    """

    def __init__(self, stamps: Iterable[tuple[int, datetime]]) -> None:
        ordered = sorted(stamps)
        self._sizes = [size for size, _ in ordered]
        # A checkpoint covers all that a smaller one does, and may have been stamped before it.
        self._earliest = list(accumulate((time for _, time in reversed(ordered)), min))[::-1]
        self.stamps = len(ordered)
        # The number of the last event that a stamp covers.
        self.covered = max(self._sizes, default=0)
        # No event that was checked is dated further back than this from a time when it existed.
        self.longest: Gap | None = None

    def check(self, number: int, at: datetime | str) -> None:
        """Refuses an event dated after a stamp that covers it. One that none covers is passed."""
        if number > self.covered:
            return
        stamped = self._earliest[bisect_left(self._sizes, number)]
        if isinstance(at, str):
            at = datetime.fromisoformat(at)
        gap = stamped - at
        if gap < -TOLERANCE:
            raise NotProven(
                f"Event {number} is dated {in_utc(at)}, but an authority had stamped it by "
                f"{in_utc(stamped)}. The two clocks may differ by {in_words(TOLERANCE)} at most."
            )
        if self.longest is None or gap > self.longest.length:
            self.longest = Gap(number, max(gap, timedelta(0)))

    @property
    def summary(self) -> str:
        if self.longest is None:
            return "No time stamp covers any of these events."
        return (
            f"The longest gap between an event's time and its first stamp is "
            f"{in_words(self.longest.length)}, at event {self.longest.event}. "
            "No stamped event was backdated by more."
        )


def in_utc(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S} UTC"


def in_words(length: timedelta) -> str:
    """Rounded up, since it is given as a bound."""
    for unit, seconds, most in (("second", 1, 119), ("minute", 60, 119), ("hour", 3600, 47)):
        if (count := -(-length // timedelta(seconds=seconds))) <= most:
            return f"{count} {unit}{'s' * (count != 1)}"
    return f"{-(-length // timedelta(days=1)):,} days"


def _opened(stamp: bytes, note: str, nonce: int | None = None) -> TimeStampResponse:
    require(len(stamp) <= MAX_STAMP_BYTES, "The time stamp is over 64 KiB.")
    response = decode_timestamp_response(in_der_order(stamp))
    require(
        response.status == PKIStatus.GRANTED,
        f"The authority did not grant the time stamp: its status is {response.status}.",
    )
    info = response.tst_info
    hashing = _HASHES.get(info.message_imprint.hash_algorithm.dotted_string)
    require(
        hashing and hashing(note.encode()).digest() == info.message_imprint.message,
        "The time stamp is of something other than this checkpoint.",
    )
    require(nonce is None or nonce == info.nonce, "The time stamp answers another request.")
    require(response.signed_data.signer_infos, "The time stamp is not signed.")
    return response


def in_der_order(stamp: bytes) -> bytes:
    """OpenSSL lists a stamp's certificates as they come. The library reads them only if sorted.

    Their order is not signed, so this changes nothing that the stamp proves.
    """
    ordered = bytearray(stamp)
    inside = memoryview(ordered)
    # The response, its token, the token's content, the signed data, and its certificates.
    for tag, place in ((0x30, 0), (0x30, 1), (0xA0, 0), (0x30, 0), (0xA0, 0)):
        found = [content for whole, content in _elements(inside) if whole[0] == tag]
        if len(found) <= place:
            return bytes(stamp)
        inside = found[place]
    inside[:] = b"".join(sorted(bytes(whole) for whole, _ in _elements(inside)))
    return bytes(ordered)


def _elements(der: memoryview) -> Iterator[tuple[memoryview, memoryview]]:
    """Each element with its tag and length, and without them."""
    while der:
        start = 2 + max(der[1] - 0x80, 0)
        end = start + (int.from_bytes(der[2:start]) if der[1] >= 0x80 else der[1])
        yield der[:end], der[start:end]
        der = der[end:]


def _without_namesakes(certificates: Sequence[Certificate]) -> Iterator[list[Certificate]]:
    """An authority's next root can have the name of its last, and OpenSSL tries only one."""
    by_name = {each.subject: each for each in certificates}
    yield list(by_name.values())
    for each in certificates:
        if by_name[each.subject] != each:
            yield list((by_name | {each.subject: each}).values())


def _why_not(reported: str) -> str:
    """The library passes on OpenSSL's whole stack of errors."""
    if "purpose" in reported or "EKU" in reported:
        return "The time stamp's certificate is not one for time-stamping."
    if "has expired" in reported or "not yet valid" in reported:
        return "The time stamp's certificate was not valid at the stamp's time."
    if "certificate verify error" in reported or "signer certificate not found" in reported:
        return "The time stamp is signed by none of your authorities."
    return "The time stamp does not match its signature."


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (NotProven, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    # The library is in Rust, whose panics are not Exceptions and have no class to import.
    except BaseException as error:
        raise NotProven("The time stamp is not an RFC 3161 response in DER.") from error
