"""Reads what was typed in the search box. Code that is pasted there stays text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from approvals.errors import Invalid
from approvals.search.documents import searchable

MAX_TERMS = 12
MAX_DEPTH = 8
FIELDS = ("file", "opened", "agent", "reviewer", "owner", "session", "outcome", "finding")
_OPERATORS = ("AND", "OR", "NOT")
_AS_TEXT = "To find it as text, put it in double quotes."

_FIELD = rf"(?i:{'|'.join(FIELDS)})"
# A colon that is followed by these belongs to an address or to code.
_PREFIX = re.compile(rf"({_FIELD}):(?!//|[:=])( ?)(?=\S)")
_OPERATOR = re.compile(r"(AND|OR|NOT)(?=[ (]|\Z)")
_GROUPS = re.compile(rf"(?:\A|[ (])(?:AND|OR|NOT)(?=[ (])|(?<!\S)\(+{_FIELD}:")
_CURLY_SINGLE = re.compile(r"(?<![^\s(:])[\u2018\u201a](.+?)[\u2018\u2019](?=\)*(?:\s|\Z))")
# Not `count(*)`, but `R&D*.xlsx`. The vowel signs of many scripts are no `\w`.
_GLOB = re.compile(
    r"(?=.*[^\W_])(?=.*(?:\*|\?.))(?:[\w./\\*?\x80-\U0010ffff-]+|\S+\.[A-Za-z][A-Za-z0-9]{1,6})"
)


@dataclass(frozen=True)
class Text:
    text: str
    is_quoted: bool = False

    @property
    def is_glob(self) -> bool:
        """Then it may name files, as well as be text."""
        return not self.is_quoted and bool(_GLOB.fullmatch(self.text))

    @property
    def wanted(self) -> str:
        """Any part of a word is found, so `pay*` needs no star."""
        return self.text.rstrip("*") if self.is_glob else self.text

    def __str__(self) -> str:
        return f'"{self.text}"'


@dataclass(frozen=True)
class Field:
    name: str
    value: str

    def __str__(self) -> str:
        return f'{self.name}:"{self.value}"' if " " in self.value else f"{self.name}:{self.value}"


@dataclass(frozen=True)
class Group:
    """NOT has one member."""

    operator: str
    members: tuple["Node", ...]

    def __str__(self) -> str:
        shown = [
            f"({each})" if isinstance(each, Group) and each.operator != "NOT" else str(each)
            for each in self.members
        ]
        return f"NOT {shown[0]}" if self.operator == "NOT" else f" {self.operator} ".join(shown)


Term = Text | Field
Node = Term | Group


class Query:
    """NOT binds first, then AND, which need not be written, then OR."""

    def __init__(self, typed: str) -> None:
        # Sentences on whatever could have been read in another way.
        self.notes: list[str] = []
        text = " ".join(searchable(_CURLY_SINGLE.sub(r'"\1"', typed)).split())
        if typed.strip() and not text:
            raise Invalid("It has only invisible characters, which the search leaves out.")
        self._has_groups = bool(_GROUPS.search(re.sub(r'"[^"]*"', '""', text)))
        self._tokens = [Text(text)] if text in _OPERATORS else list(self._read(text))
        self.terms = [each for each in self._tokens if not isinstance(each, str)]
        if len(self.terms) > MAX_TERMS:
            raise Invalid(f"Give {MAX_TERMS} words at most, or put them in quotes.")
        has_operators = any(each in _OPERATORS for each in self._tokens)
        root = self._any(0) if self._tokens else Group("AND", ())
        # A request must meet them all.
        self.conditions = _members("AND", root)
        if has_operators:
            self.notes.insert(0, f"Read as {root}.")

    @property
    def sought(self) -> list[Term]:
        """The terms that a match may hold, as against those that it must lack."""
        return [term for each in self.conditions for term in _sought(each, is_negated=False)]

    def _read(self, text: str) -> Iterator[Term | str]:
        # The second counts parentheses that are part of the text, as in `f(a, b)`.
        at = groups = calls = 0
        while at < len(text):
            if text[at] == " ":
                at += 1
            elif operator := _OPERATOR.match(text, at):
                yield operator[1]
                at = operator.end()
            elif text[at] == "(" and self._has_groups and not text.startswith("()", at):
                yield "("
                at, groups = at + 1, groups + 1
            else:
                prefix = _PREFIX.match(text, at)
                if prefix and prefix[2] and _OPERATOR.match(text, prefix.end()):
                    prefix = None
                start = prefix.end() if prefix else at
                if quoted := self._quoted(text, start, groups, is_value=bool(prefix)):
                    value, closed, at = quoted
                else:
                    word = text[start:].partition(" ")[0]
                    value, calls = _less_its_closers(word, groups, calls)
                    closed, at = len(word) - len(value), start + len(word)
                if prefix and value:
                    yield self._field(prefix, value)
                elif value := prefix[0].strip() if prefix else value:
                    yield Text(value, bool(quoted))
                yield from ")" * closed
                groups -= closed

    def _quoted(
        self, text: str, start: int, groups: int, *, is_value: bool
    ) -> tuple[str, int, int] | None:
        """What is inside the quotes, how many groups end after them, and where those end."""
        if (mark := text[start]) not in "\"'`":
            return None
        found = re.compile(rf"(.+?){mark}(\){{0,{groups}}})(?= |\Z)").match(text, start + 1)
        # Three in a row start a docstring, and are no phrase.
        inside = found[1] if found and found[1].strip(f" {mark}") else ""
        # Code is full of single quotes, so around one word they are part of it.
        if found and inside and (mark == '"' or is_value or " " in inside):
            return inside, len(found[2]), found.end()
        if mark == '"' and (rest := text[start + 1 :].strip()) and mark not in rest:
            self.notes.append(f'A quote was not closed, so it runs to the end: "{rest}".')
            return rest, 0, len(text)
        return None

    def _field(self, prefix: re.Match[str], value: str) -> Field:
        field = Field(prefix[1].lower(), value.strip())
        if prefix[2]:
            self.notes.append(f"{field} was read as a filter. {_AS_TEXT}")
        return field

    def _any(self, depth: int) -> Node:
        members = [*_members("OR", self._all(depth))]
        while self._take("OR"):
            members += _members("OR", self._all(depth))
        return _group("OR", members)

    def _all(self, depth: int) -> Node:
        members = [*_members("AND", self._one(depth))]
        while self._take("AND") or (self._tokens and self._tokens[0] not in ("OR", ")")):
            members += _members("AND", self._one(depth))
        return _group("AND", members)

    def _one(self, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise Invalid(f"Parentheses and NOT can be nested {MAX_DEPTH} deep at most.")
        if self._take("NOT"):
            return Group("NOT", (self._one(depth + 1),))
        if self._take("("):
            inside = self._any(depth + 1)
            if not self._take(")"):
                raise Invalid(f"A parenthesis is not closed. {_AS_TEXT}")
            return inside
        if not self._tokens or isinstance(term := self._tokens.pop(0), str):
            raise Invalid(
                "A word is missing: OR and AND need one on each side, and NOT needs one after it. "
                "To find them as text, put them in double quotes."
            )
        return term

    def _take(self, token: str) -> bool:
        if is_next := self._tokens[:1] == [token]:
            del self._tokens[0]
        return is_next


def _less_its_closers(word: str, groups: int, calls: int) -> tuple[str, int]:
    """Without the parentheses at its end that close groups, and how many calls it leaves open."""
    inner = word.rstrip(")")
    calls = max(0, calls + inner.count("(") - inner.count(")"))
    closers = len(word) - len(inner)
    closed = min(groups, max(0, closers - calls))
    return word[: len(word) - closed], max(0, calls - closers)


def _members(operator: str, node: Node) -> tuple[Node, ...]:
    return node.members if isinstance(node, Group) and node.operator == operator else (node,)


def _group(operator: str, members: list[Node]) -> Node:
    return members[0] if len(members) == 1 else Group(operator, tuple(members))


def _sought(node: Node, *, is_negated: bool) -> Iterator[Term]:
    if isinstance(node, Group):
        for each in node.members:
            yield from _sought(each, is_negated=is_negated != (node.operator == "NOT"))
    elif not is_negated:
        yield node
