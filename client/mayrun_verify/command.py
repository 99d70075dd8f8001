"""The `mayrun-verify` command."""

import argparse
import hashlib
import io
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from mayrun_verify import NotProven, require
from mayrun_verify.notes import keys_in
from mayrun_verify.receipt import Receipt
from mayrun_verify.runs import verified
from mayrun_verify.summary import places_of, summary


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    given = parser.parse_args(arguments)
    try:
        keys = [key for source in given.key for key in keys_in(source)]
    except NotProven as error:
        parser.error(str(error))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        receipt = verified(given.receipt.read_bytes(), keys)
        lines = [*summary(receipt), *_matches(receipt, given.file)]
    except OSError as error:
        parser.error(f"{error.filename} cannot be read: {error.strerror}.")
    except NotProven as error:
        print(_printable(f"NOT VERIFIED. {error}"), file=sys.stderr)
        return 1
    try:
        print("\n".join(map(_printable, lines)), flush=True)
    except BrokenPipeError:
        # A reader such as `head` has had enough. Python would flush the rest again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mayrun-verify",
        description="Check a Mayrun receipt offline. Exits 0 if it verifies, and 1 if not.",
    )
    parser.add_argument(
        "receipt", type=Path, metavar="RECEIPT", help="a receipt of a request or a session"
    )
    parser.add_argument(
        "--key",
        action="append",
        required=True,
        metavar="PUBLIC_KEY",
        help="the console's public key, from `mayrun audit key show`, or a file of keys; "
        "may be repeated",
    )
    parser.add_argument(
        "--file",
        action="append",
        default=[],
        type=Path,
        help="also check that the receipt lists this very file; may be repeated",
    )
    return parser


def _matches(receipt: Receipt, paths: Sequence[Path]) -> Iterator[str]:
    for path in paths:
        with path.open("rb") as held:
            sha256 = hashlib.file_digest(held, "sha256").hexdigest()
        places = list(places_of(receipt, sha256))
        require(places, f"The receipt is sound, but lists no file with the content of {path}.")
        yield ""
        yield from (f"{path} is in the receipt {place}." for place in places)


def _printable(line: str) -> str:
    """An agent chose some of these words, and must not get to move the cursor or add a line."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
