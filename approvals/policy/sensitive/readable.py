"""A run's output as models and people read it, which is therefore the text that is scanned.

It is in this folder so that `scanner_version` covers it: the search index holds what it gives.
"""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from approvals.policy.sensitive.masking import text_of
from approvals.policy.sensitive.terminal import drawn, without_colours

# Lines that mention a warning, after which the rest stay as they are.
WARNINGS_READ = 300_000
# A line that only looks logged may be data, so it takes this many to count as a repeat. If they
# have a time, they must come in one minute.
FLOOD = 10
REPEATED = b"[This warning was printed %b times.]\n"

_CONTROLS = (b"\r", b"\x1b", b"\b", b"\a")
# Each starts with fixed text, which is far quicker to look for than the start of every line.
_HINTS = {
    b"arning": re.compile(rb"arning[:\]].*"),
    b"WARN": re.compile(rb"WARN.*"),
    b".py:": re.compile(rb"\.py:\d+: [A-Z].*"),
    b"findfont: ": re.compile(rb"findfont: .*"),
}
_PYTHON = re.compile(
    rb"""\S{1,500}\.py :\d+:\ [A-Z]\w*:.*\n  # its class can have any name
           (?: (?! \ \ \S | .*(?:Warning|\.py:\d+):\ ) .{0,500}\n ){0,20}+  # more of its message
           \ \ \S.*\n  # its source line
       | (?: sys | <string> | <stdin> | <frozen\ [\w.]+> ) :\d+:\ \w*Warning:.*\n
       | \S{1,500} :\d+:\ \w*Warning:.*\n (?: \ \ \S.*\n )?""",
    re.VERBOSE,
)
_LOGGED = re.compile(
    rb"""(?: \[? (?:\d{4}-\d\d-\d\d[ T])? \d\d:\d\d (?P<seconds> :\d\d (?:[.,]\d+)? ) \]?
             [ :|-]++ (?: \[?[\w.]{1,80}+\]? [ :|-]++ )?? \[? (?:WARN(?:ING)?|Warning) \]? [ :]
           | (?: \[[\w. -]{1,80}\]\ ? | [\w.]{1,80} (?::\ ?|\ -\ ) )?
             (?: \[(?i:warn(?:ing)?)\] | (?:WARN(?:ING)?|\w{0,80}[Ww]arning) (?::|\ -\ ) )
           | findfont:
         ) (?! (?: [A-Za-z_][\w.]*+: )? [^\w\n]*+  # a count or a setting is data
               (?i: \d[\d.,_]*+ (?:e[+-]?\d+)? | true | false | yes | no | on | off | null | none )
               [^\w\n]*+ \n )
         \ *+ \S.* (?<!:) \n (?!Traceback)  # or what it leads in to would stay behind""",
    re.VERBOSE,
)
_LOGGINGS_DEFAULT = re.compile(rb"WARNING:[A-Za-z_][\w.-]*+:")


class Readable(NamedTuple):
    output: bytes
    # Whether more went than colours, so that some text is only in what was printed.
    is_abridged: bool = False


def readable(printed: bytes) -> Readable:
    output, is_abridged = printed, False
    if any(control in printed for control in _CONTROLS):
        whole = text_of(printed)
        text = drawn(whole)
        output, is_abridged = text.encode(), text != without_colours(whole).replace("\r", "\n")
    once = with_warnings_once(output)
    return Readable(once, is_abridged or once != output)


def with_warnings_once(output: bytes) -> bytes:
    """The first of each stays where it is. Its count has a line of its own, to touch no value."""
    places: dict[bytes, list[tuple[int, int]]] = defaultdict(list)
    for wording, place in _warnings(output):
        places[wording].append(place)
    edits: list[tuple[int, int, bytes]] = []
    for wording, (first, *later) in places.items():
        if later and (
            len(later) + 1 >= FLOOD or _LOGGINGS_DEFAULT.match(wording) or _PYTHON.match(wording)
        ):
            edits.append((first[1], first[1], REPEATED % f"{len(later) + 1:,}".encode()))
            edits += [(start, end, b"") for start, end in later]
    parts, at = [], 0
    for start, end, note in sorted(edits):
        parts += [output[at:start], note]
        at = end
    return b"".join([*parts, output[at:]])


def _warnings(output: bytes) -> Iterator[tuple[bytes, tuple[int, int]]]:
    """The wording of each, less the seconds of its time, and its place."""
    hints = [map(re.Match.span, each.finditer(output)) for h, each in _HINTS.items() if h in output]
    at = 0
    for hint, line_end in islice(heapq.merge(*hints), WARNINGS_READ):
        if hint < at:
            continue
        start, at = output.rfind(b"\n", 0, hint) + 1, line_end
        if found := _PYTHON.match(output, start) or _LOGGED.match(output, start):
            at, wording = found.end(), found[0]
            if found.lastgroup:
                wording = output[start : found.start("seconds")] + output[found.end("seconds") : at]
            yield wording, (start, at)
