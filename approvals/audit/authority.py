"""Asks the RFC 3161 authority for a stamp. Its address may hold a secret, so nothing repeats it."""

import threading
from concurrent.futures import Future, wait
from dataclasses import dataclass
from datetime import datetime

import httpx
from django.conf import settings
from django.utils import timezone
from rfc3161_client import HashAlgorithm, TimestampRequestBuilder

from approvals.apart import threads
from mayrun_verify import NotProven, stamps


class NotStamped(Exception):
    """The message says why, and is fit for any auditor to read."""


@dataclass(frozen=True)
class Stamp:
    der: bytes
    time: datetime


def ask(text: str, seconds: float) -> Stamp:
    """The authority learns only the hash of the text."""
    try:
        root = settings.MAYRUN_STAMP_ROOT
        roots = stamps.authorities_in(root) if root else []
    except NotProven:
        raise NotStamped("MAYRUN_STAMP_ROOT is not a readable file of certificates.") from None
    query = TimestampRequestBuilder(text.encode(), HashAlgorithm.SHA256, nonce=True).build()
    asked_at = timezone.now()
    der = _exchange(query.as_bytes(), seconds)
    try:
        time = stamps.claimed_time(der, text, query.nonce)
        if roots:
            stamps.stamped_time(der, text, roots)
    except NotProven as fault:
        raise NotStamped(f"The authority's answer was not kept. {fault}") from None
    # Such a stamp would contradict the events that it covers, for ever. A late one cannot.
    if asked_at - time > stamps.TOLERANCE:
        raise NotStamped(
            f"The console's clock is {stamps.in_words(asked_at - time)} ahead of the authority's. "
            "Correct whichever is wrong."
        )
    return Stamp(der, time)


def _exchange(query: bytes, seconds: float) -> bytes:
    """On a thread, since httpx limits each read but not the whole of a slow answer."""
    answer: Future[bytes] = Future()

    def post(client: httpx.Client) -> None:
        try:
            answer.set_result(_post(client, query))
        except Exception as error:  # noqa: BLE001
            answer.set_exception(error)

    try:
        with httpx.Client(timeout=seconds) as client:
            # Not a pool's thread, which a process waits for as it exits.
            threading.Thread(target=post, args=[client], name="stamping", daemon=True).start()
            if not wait([answer], threads.PATIENCE).done:
                threads.step_aside()
            return answer.result(seconds - threads.PATIENCE)
    except (TimeoutError, httpx.TimeoutException):
        raise NotStamped(f"The authority did not answer within {seconds:g} s.") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        raise NotStamped(f"The authority did not answer: {type(error).__name__}.") from None


def _post(client: httpx.Client, query: bytes) -> bytes:
    headers = {"Content-Type": "application/timestamp-query", "Accept-Encoding": "identity"}
    with client.stream("POST", settings.MAYRUN_STAMP_URL, content=query, headers=headers) as answer:
        if not answer.is_success:
            raise NotStamped(f"The authority answered HTTP {answer.status_code}.")
        body = bytearray()
        for chunk in answer.iter_raw():
            body += chunk
            if len(body) > stamps.MAX_STAMP_BYTES:
                raise NotStamped("The authority's answer is over 64 KiB.")
        return bytes(body)
