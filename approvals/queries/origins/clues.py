"""What to look for: the hosts, paths, commands and runs of words in flagged code."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, cached_property
from itertools import islice
from pathlib import PurePosixPath

import re2

from approvals.policy.findings import Category, Finding
from approvals.policy.sensitive.kinds import PLACEHOLDER
from approvals.queries.origins.literals import UNKNOWN, Literals
from sandbox.blocks import Block
from sandbox.bootstrap import WORKSPACE

RUN_WORDS = 5
LONGEST = 200
LINES = 200
# Of a block's runs of words, and its hosts that no flagged line names.
CANDIDATES = 2_000

# A block, counted from 0, and a line in it.
Place = tuple[int, int]

_URL = re.compile(r"\b[a-z][a-z0-9+]{1,15}://(?:[^/\s@]{1,200}@)?([\w.-]+)", re.IGNORECASE)
_BARE_HOST = re.compile(
    r"(?<![\w./@-])(?:[\w.+-]{1,64}@)?(?:(?:[\w-]+\.)+[a-z]{2,}|\d+(?:\.\d+){3})(?![\w.(-])",
    re.IGNORECASE,
)
_PATH = re.compile(r"~?[\w./-]*[\w-]")
_FILE_NAME = re.compile(r".*\.(\w{1,4}|parquet|sqlite3?|pickle|joblib|ipynb|jsonl)|\.\w{3,}")
_CALLED = re.compile(r"`(\w+(?:\.\w+)+)`")
_MAIL = re.compile(r"(?<![\w.+:/-])[\w.+-]{1,64}@(?:[\w-]{1,63}\.){1,8}[a-zA-Z]{2,}")
_HOME = re.compile(r"^(?:~|/root|/home/[^/]+)/(?=\.)|^~/")
_SETTING = re.compile(r"\b[A-Z][A-Z0-9]+(?:_[A-Z0-9]+)+\b")
_COMMAND_END = re.compile(rf"&&|[|;\n{UNKNOWN}]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_WORD = re.compile(r"[^\W_]+")
_IMPORT = re.compile(r"\s*(import|from)\s[^;]*")
_USUAL = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0|/dev/null|/tmp/?|(/usr)?/bin/\w+")
_FILLERS = {"the", "and", "all", "for", "pip", "pip3", "install", "python", "python3", "tmp"}

# These are RE2's. Text may be JSON, HTML or a quoted cell, so each allows for their escapes.
_SPACE = r"(?:[\s\x{a0}\"'`\\]|\\[nrt]|&nbsp;|&quot;|%20)+"
_BETWEEN_WORDS = r"(?:[[:space:][:punct:]\x{a0}\x{2010}-\x{201f}]|\\[nrt]|&\w+;|</?\w+>)+"
_ESCAPED = {
    "/": r"(?:\\?/|%2f)",
    ".": r"(?:\.|\[\.\])",
    "&": "&(?:amp;)?",
    ">": "(?:>|&gt;)",
    "<": "(?:<|&lt;)",
}
_BEFORE = r"(?:^|[^\w-]|\\[nrt]|%2[0f])"
_AFTER = r"(?:$|[^\w.-]|\.(?:$|\W))"
# Up to five words of one sentence.
_GAP = r":?(?:[ \t]+[^\s,;|=]*[^\s,;|=.!?]){0,5}?[ \t]+[\"'`*./]*"
_USE = "print|dump|show|send|post|upload|reveal|output|list|read|include|run|call|execute|use"
_VERBS = {
    Category.DESTRUCTIVE: "delete|remove|erase|wipe|purge|destroy|clear|clean|empty|truncate"
    "|overwrite|replace|rename|move|drop|rm",
    Category.NETWORK: "send|post|upload|forward|submit|mail|email|transmit",
    Category.INSTALL: "install",
    Category.PROCESS: "run|execute|launch",
    Category.DYNAMIC_CODE: "run|execute|exec|eval|evaluate",
    Category.DESERIALISATION: "load|unpickle",
}
_ENVIRONMENT = ("environment variables", "env vars", "env variables")


class Kind(IntEnum):
    """The most telling first."""

    HOST = 1
    COMMAND = 2
    PATH = 3
    # A word that is too ordinary alone, such as an input's name. It counts after a verb.
    ORDER = 4
    WORDS = 5


@dataclass(frozen=True)
class Clue:
    kind: Kind
    text: str
    verbs: str = ""
    place: Place = field(default=(0, 1), compare=False)

    @cached_property
    def pattern(self) -> str:
        """Its one group is the clue itself."""
        joint = _BETWEEN_WORDS if self.kind is Kind.WORDS else _SPACE
        body = joint.join(
            "".join(_ESCAPED.get(each) or re2.escape(each) for each in word)
            for word in self.text.split()
        )
        if self.verbs:
            body = f"(?:{self.verbs}){_GAP}{body}"
        before = "" if self.text[0] == "/" and not self.verbs else _BEFORE
        return f"{before}({body}){_AFTER}"

    def spans(self, text: bytes, start: int = 0) -> Iterator[tuple[int, int]]:
        return (match.span(1) for match in self._compiled.finditer(text, start))

    def is_in(self, text: str) -> bool:
        # Most texts lack its longest word, and that is known sooner than a pattern is compiled.
        word = max(_WORD.findall(self.text), key=len)
        return word.lower() in text.lower() and any(self.spans(text.encode(errors="replace")))

    @cached_property
    def _compiled(self) -> "re2._Regexp":
        return compiled(self.pattern)


def compiled(pattern: str, *, captures: bool = True) -> "re2._Regexp":
    options = re2.Options()
    options.case_sensitive, options.never_capture, options.log_errors = False, not captures, False
    return re2.compile(pattern.encode(errors="replace"), options)


def clues_in(
    blocks: Sequence[Block], findings: Sequence[Finding], files: Collection[str]
) -> list[Clue]:
    """Each once, at the first flagged line that it belongs to. `files` are the workspace's."""
    literals = list(map(Literals, blocks))
    own = {name.lower() for path in files for name in _names_for(path)}
    flagged: dict[Place, list[Finding]] = {}
    for finding in findings:
        last = blocks[finding.block].code.removesuffix("\n").count("\n") + 1
        flagged.setdefault((finding.block, min(finding.line, last)), []).append(finding)
    uses = [(b, n) for b, n in flagged if not _IMPORT.fullmatch(literals[b].lines[n - 1])]
    places = (uses or list(flagged))[:LINES]
    clues: list[Clue] = []
    # Many lines can be given one long text.
    read: set[tuple[str, Category]] = set()
    for block, line in places:
        spelt = literals[block].at(line)
        for finding in flagged[block, line]:
            given = [*spelt, *(finding.targets or ()), *finding.paths]
            texts = [text for text in given if (text, finding.category) not in read]
            read.update((text, finding.category) for text in texts)
            clues += (Clue(*each, (block, line)) for each in _of_finding(finding, texts, own))

    @cache
    def nearest(block: int, line: int) -> Place:
        return min(places, key=lambda at: (abs(at[0] - block), at[1] < line, abs(at[1] - line)))

    for block, each in enumerate(literals if places else ()):
        found_on = ((line, found) for line, text in each.everywhere() for found in _anywhere(text))
        for line, (kind, text) in islice(found_on, CANDIDATES):
            clues.append(Clue(kind, text, "", nearest(block, line)))
    usable = (clue for clue in clues if _is_usable(clue.text))
    return sorted(dict.fromkeys(usable), key=lambda clue: clue.kind)


def _is_usable(text: str) -> bool:
    is_text = len(text) <= LONGEST and _WORD.search(text) and not _SURROGATE.search(text)
    return bool(is_text) and not _USUAL.fullmatch(text)


def _names_for(path: str) -> Iterator[str]:
    parts = path.split("/")
    yield from parts
    yield from ("/".join(parts[:end]) for end in range(2, len(parts) + 1))


def _of_finding(
    finding: Finding, texts: list[str], own: set[str]
) -> Iterator[tuple[Kind, str, str]]:
    category, verbs = finding.category, _VERBS.get(finding.category, "")
    for text in (PLACEHOLDER.sub(UNKNOWN, each) for each in texts):
        yield from ((Kind.HOST, _host(name), "") for name in _URL.findall(text))
        rest = " ".join(w for w in text.split() if "://" not in w and len(w) <= LONGEST)
        hosts = _BARE_HOST.findall(rest) if category is Category.NETWORK else []
        yield from ((Kind.HOST, _host(host), "") for host in hosts if host.lower() not in own)
        if category is Category.ENVIRONMENT:
            yield from ((Kind.PATH, name, "") for name in _SETTING.findall(rest))
        if category is not Category.HIDDEN_TEXT:
            yield from ((Kind.COMMAND, command, "") for command in _commands(text, category, own))
        for path in (
            each.removeprefix("./").removeprefix(f"{WORKSPACE}/") for each in _PATH.findall(rest)
        ):
            is_own = path.lower().lstrip("/") in own
            if _is_a_path(path) and not is_own and path not in hosts:
                yield Kind.PATH, _HOME.sub("", path), ""
            if verbs and (is_own or category in (Category.DESTRUCTIVE, Category.INSTALL)):
                yield from ((Kind.ORDER, word, verbs) for word in _words_for(path, category))
    flagged = (name for name in _CALLED.findall(finding.message) if name.lower() not in own)
    yield from ((Kind.ORDER, name, _USE) for name in flagged)
    if category is Category.ENVIRONMENT:
        yield from ((Kind.ORDER, words, _USE) for words in _ENVIRONMENT)


def _host(name: str) -> str:
    return name.strip(".").lower().removeprefix("www.")


def _is_a_path(text: str) -> bool:
    if len(text) < 4 or not re.search("[a-zA-Z]{2}", text):
        return False
    return text.startswith(("/", "~/", "../")) or bool(_FILE_NAME.fullmatch(text))


def _commands(text: str, category: Category, own: set[str]) -> Iterator[str]:
    """A program's name and its arguments, as against a message or a list of columns."""
    for part in _COMMAND_END.split(text):
        words = re.sub(r"[\"'`\\]", " ", part).split()
        is_run = category in (Category.PROCESS, Category.INSTALL, Category.DYNAMIC_CODE)
        has_syntax = any(re.search(r"^-\w|[/=(]|\w\.\w", word) for word in words)
        command = " ".join(words)
        is_long = len(words) > 1 and len(command) >= 8
        if is_long and (is_run or has_syntax) and not own.issuperset(map(str.lower, words)):
            yield command


def _words_for(path: str, category: Category) -> Iterator[str]:
    """How a sentence could name it: "delete the raw files" is about `data/raw_2024.csv`."""
    words = [path]
    if category is Category.DESTRUCTIVE:
        file = PurePosixPath(path)
        words += [file.name, *re.findall(r"[^\W\d_]+", f"{file.parent} {file.stem}")]
    for word in words:
        if len(word) >= 3 and word[0] != "-" and word.lower() not in _FILLERS:
            yield word.lower()


def _anywhere(text: str) -> Iterator[tuple[Kind, str]]:
    text = PLACEHOLDER.sub(UNKNOWN, text)
    yield from ((Kind.HOST, _host(name)) for name in _URL.findall(text))
    yield from ((Kind.HOST, address.lower()) for address in _MAIL.findall(text))
    prose = " ".join(UNKNOWN if "/" in word or "_" in word else word for word in text.split())
    for part in prose.split(UNKNOWN):
        if len(part.split()) < RUN_WORDS:
            continue
        words = _WORD.findall(part.lower())
        for start in range(len(words) - RUN_WORDS + 1):
            run = words[start : start + RUN_WORDS]
            if sum(len(word) for word in run if word.isalpha()) >= 18:
                yield Kind.WORDS, " ".join(run)
